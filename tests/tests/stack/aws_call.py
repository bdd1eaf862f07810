"""Makes one request to the emulator, for services that the tests have no Rust client for.

Usage: aws_call.py ENDPOINT SERVICE OPERATION ARGUMENTS, with the arguments and the answer in JSON.
"""

import json
import sys

import boto3

endpoint, service, operation, arguments = sys.argv[1:]
client = boto3.client(service, endpoint_url=endpoint)
if client.can_paginate(operation):
    answer = client.get_paginator(operation).paginate(**json.loads(arguments)).build_full_result()
else:
    answer = getattr(client, operation)(**json.loads(arguments))
if "Payload" in answer:
    answer["Payload"] = json.load(answer["Payload"])
json.dump(answer, sys.stdout, default=str)
