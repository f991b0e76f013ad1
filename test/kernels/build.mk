# `make test-kernels` runs the self-test and the recording tests under QEMU: see README.md here.
.PHONY: test-kernels guest-programs

test-kernels:
	@scripts/install-packages build test kernels
	@$(MAKE) --no-print-directory -j$$(nproc) guest-programs
	$(Q)$(TEST_ENVIRONMENT) $(PYTHON) test/kernels $(KERNELS) $(if $(TESTS),-- $(TESTS))

# Without the fixtures that need MPI, Fortran or other tools' libraries.
.SECONDEXPANSION:
guest-programs: all $$(filter-out $$(MARKED_PROGRAMS) %/allreduce,$$(FIXTURES))
