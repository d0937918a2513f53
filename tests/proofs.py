"""The proofs between members, written from docs/security.md and not from the C."""

import hashlib


def keyed_hash(token, *texts):
    key = hashlib.blake2b(token.encode()).digest()
    message = b"".join(text.encode() + b"\0" for text in texts)
    return hashlib.blake2b(message, key=key, digest_size=32).hexdigest()


def hello_path(token, job, job_uid="", rank=1, nonce="n"):
    proof = keyed_hash(token, "hello", nonce, job, job_uid)
    return f"/v1/roster/hello?rank={rank}&nonce={nonce}&job={job}&job_uid={job_uid}&proof={proof}"


def request_proof(token, challenge, session, count):
    serial = f"{session}.{count}"
    return f"{serial} {keyed_hash(token, 'request', challenge, serial)}"
