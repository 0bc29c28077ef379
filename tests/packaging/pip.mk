# Installs the last commit.
SOURCE ?= wheel

.PHONY: test-pip
test-pip: setup
	bash tests/packaging/pip_install.sh $(PYTHON) $(SOURCE)
