# The image and the manifests on a real two-node cluster, in private namespaces.

K8S_PACKAGES := $(PYTEST_PACKAGES) buildah mmdebstrap containerd runc \
	containernetworking-plugins busybox-static iproute2 iptables openssl \
	chromium chromium-driver python3-selenium
# Debian's Prometheus is built without Kubernetes discovery.
K8S_PROGRAMS := kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd coredns prometheus

.PHONY: k8s-programs k8s-image test-k8s

k8s-programs:
	@.make/need-conda $(TOOLS)/k8s $(K8S_PROGRAMS)

k8s-image:
	@.make/need $(K8S_PACKAGES)
	@$(MAKE) --no-print-directory image

test-k8s: ## Build the image, and run the examples on a real Kubernetes cluster (needs root and micromamba)
	@$(MAKE) --no-print-directory -j2 k8s-programs k8s-image
	K8S_BIN=$(TOOLS)/k8s/bin NODES=2 DNS_TTL=1 LOG_DIR=$(BUILD)/k8s-logs IMAGES=$(IMAGE_ARCHIVE) \
		tests/testbed/k8s-up.sh env $(PYTEST) -n 6 tests/k8s $(ARGS)
