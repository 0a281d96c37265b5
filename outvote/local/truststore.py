"""This machine's certificate authorities, in a form that Java reads.

A Java from conda-forge trusts only its own list, so behind a proxy that inspects TLS it could fetch nothing.
"""

import hashlib
import ssl
import struct
from pathlib import Path

# The JKS format: a header, the entries, and a digest salted with the password and a fixed phrase.
_HEADER = struct.pack(">II", 0xFEEDFEED, 2)
_TRUSTED_CERTIFICATE = 2
_PASSWORD = "changeit"
_SALT = _PASSWORD.encode("utf-16-be") + b"Mighty Aphrodite"


def trust_options(store: Path) -> str:
    """Write the authorities that Python trusts to `store`, and return options for a Java that runs beside it."""
    certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not certificates:
        return ""
    body = _HEADER + struct.pack(">I", len(certificates)) + b"".join(map(_entry, certificates))
    store.write_bytes(body + hashlib.sha1(_SALT + body, usedforsecurity=False).digest())
    return f"-Djavax.net.ssl.trustStore={store.name} -Djavax.net.ssl.trustStorePassword={_PASSWORD}"


def _entry(certificate: bytes) -> bytes:
    alias = hashlib.sha256(certificate).hexdigest().encode()
    layout = f">IH{len(alias)}sQH5sI"
    return struct.pack(layout, _TRUSTED_CERTIFICATE, len(alias), alias, 0, 5, b"X.509", len(certificate)) + certificate
