"""decode.py SNAPSHOT: parses each form of each record on stdin with Ray's own classes.

It prints them as Ray exports them, or the parser's error.
"""

import json
import sys

from google.protobuf import json_format
from ray import cloudpickle
from ray.core.generated import export_train_state_pb2 as rays

import rollcall.ray_train
import rollcall.snapshot

# This is how Ray would pass it to a task.
snapshot = cloudpickle.loads(cloudpickle.dumps(rollcall.snapshot.read(sys.argv[1])))


def exported(message):
    return json_format.MessageToDict(message, always_print_fields_with_no_presence=True,
                                     preserving_proto_field_name=True)


def parse_strictly(text, message):
    try:
        return exported(json_format.Parse(text, message))
    except json_format.ParseError as error:
        return str(error)


def read_forms(forms):
    is_run = forms["is_run"]
    Message = rays.ExportTrainRunEventData if is_run else rays.ExportTrainRunAttemptEventData
    message = Message.FromString(bytes.fromhex(forms["proto"]))
    [ours] = ([run for run in snapshot.runs if run.id == message.id] if is_run else
              [attempt for attempt in snapshot.attempts
               if (attempt.run_id, attempt.attempt_id) == (message.run_id, message.attempt_id)])
    return {"proto": exported(message),
            "snapshot": exported(Message.FromString(ours.SerializeToString())),
            "schema 2": parse_strictly(forms["schema 2"], Message()),
            "schema 4": parse_strictly(forms["schema 4"], Message())}


json.dump([read_forms(forms) for forms in json.load(sys.stdin)], sys.stdout)
