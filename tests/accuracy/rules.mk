# SPDX-License-Identifier: MIT

.PHONY: accuracy

# NAMES picks some of the models.
accuracy: all
	@$(SETUP) test
	ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.accuracy.report $(MODELS) $(NAMES)
