# The Python package's message classes. They are committed, so that pip needs no protoc.

.PHONY: python-messages

# Ray's messages move to our package. Under their own name they would hide Ray's Python package and
# clash with its descriptors. A package's name is not on the wire.
python-messages: ## Generate api/python/rollcall/v1 again, after a change to a .proto file
	@rm -rf $(BUILD)/python && mkdir -p $(BUILD)/python/rollcall/v1
	for file in api/ray/train_state.proto api/rollcall/v1/diagnosis.proto api/rollcall/v1/snapshot.proto; do \
		sed 's/ray\.rpc/rollcall.v1/; s|"ray/|"rollcall/v1/|' $$file \
			>$(BUILD)/python/rollcall/v1/$${file##*/} || exit; \
	done
	protoc -I$(BUILD)/python --python_out=api/python --pyi_out=api/python $(BUILD)/python/rollcall/v1/*.proto
