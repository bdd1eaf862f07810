# `sam build` runs build-<function>. All functions are one program, which takes its role from the handler's name.
# INLET_BOOTSTRAP names a program that is built already.

LAMBDA_DIR := $(CURDIR)/../target/lambda
BOOTSTRAP := $(or $(INLET_BOOTSTRAP),$(LAMBDA_DIR)/inlet-functions/bootstrap)

build-%:
ifndef INLET_BOOTSTRAP
	cargo lambda build --release --locked --x86-64 --package inlet-functions --lambda-dir "$(LAMBDA_DIR)"
endif
	cp "$(BOOTSTRAP)" "$(ARTIFACTS_DIR)/bootstrap"
