# What CI installs, in two halves that can download side by side.

.PHONY: setup-packages setup-conda

setup-packages:
	@.make/need $(sort $(TEST_PACKAGES) $(LINT_PACKAGES) $(BROWSER_PACKAGES) $(SLURM_PACKAGES) \
		$(MPI_PACKAGES) $(K8S_PACKAGES) $(INSTALL_TEST_PACKAGES) dpkg-dev)

setup-conda: torch-programs ray-programs k8s-programs
