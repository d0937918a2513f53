"""Reads [[source_type, hex]...], and prints each message as Ray's own classes export it."""

import json
import sys

from google.protobuf.json_format import MessageToDict
from ray.core.generated import export_train_state_pb2 as messages

CLASSES = {"EXPORT_TRAIN_RUN": messages.ExportTrainRunEventData,
           "EXPORT_TRAIN_RUN_ATTEMPT": messages.ExportTrainRunAttemptEventData}

json.dump([MessageToDict(CLASSES[source].FromString(bytes.fromhex(message)),
                         always_print_fields_with_no_presence=True,
                         preserving_proto_field_name=True)
           for source, message in json.load(sys.stdin)], sys.stdout)
