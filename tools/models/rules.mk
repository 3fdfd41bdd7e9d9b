# SPDX-License-Identifier: MIT

.PHONY: demo fixture

demo:
	@$(SETUP) build demo
	@echo "Building."
	@$(MAKE) $(PARALLEL) --silent $(COMMAND)
	@$(PYTHON) -m tools.models.demo $(COMMAND) $(BUILD)/demo

# The result is committed.
fixture:
	@$(SETUP) demo
	$(PYTHON) -m tools.models.train_fashion

MODELS ?= $(BUILD)/models
FRAMEWORKS_VENV ?= $(BUILD)/venv-frameworks
EXPORT := $(FRAMEWORKS_VENV)/bin/python -m tools.models
TORCH_MODELS := $(patsubst %,$(MODELS)/%.onnx,deeplabv3 efficientnet-b0 mobilenetv2 monodepth)
RESNET_MODELS := $(patsubst %,$(MODELS)/%.onnx,resnet18 resnet50)

.PHONY: models frameworks

models: $(TORCH_MODELS) $(MODELS)/flax-classifier.onnx $(RESNET_MODELS)

frameworks:
	@mkdir -p $(MODELS)
	@VENV=$(FRAMEWORKS_VENV) tools/setup/install.sh frameworks

$(TORCH_MODELS): $(MODELS)/%.onnx: | frameworks
	$(EXPORT).export_torch $* $@

$(MODELS)/flax-classifier.onnx: | frameworks
	$(EXPORT).export_flax $@

$(RESNET_MODELS): $(MODELS)/%.onnx: | frameworks
	$(EXPORT).resnet timm/$*.a1_in1k $@
