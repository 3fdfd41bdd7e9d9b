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
