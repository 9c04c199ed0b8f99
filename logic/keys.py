"""The keys that tokens are signed with. Each is bound to one algorithm, so a token cannot choose another."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from jwt import PyJWK, PyJWTError, get_algorithm_by_name

from longline.common.errors import StartupError, quoted

ALGORITHMS = {name: get_algorithm_by_name(name) for name in ("HS256", "RS256", "ES256")}

_LEAST_RSA_BITS = 2048
_find_pem_blocks = re.compile(r"(-----BEGIN ([A-Z0-9 ]+)-----.*?-----END \2-----)", re.DOTALL).findall


@dataclass(frozen=True, slots=True, repr=False)
class Key:
    algorithm: str
    material: Any
    # A key without an id is tried on every token.
    id: str | None = None

    def signed(self, content: bytes, signature: bytes) -> bool:
        return ALGORITHMS[self.algorithm].verify(content, self.material, signature)


def from_secret(secret: str) -> Key:
    try:
        return Key("HS256", ALGORITHMS["HS256"].prepare_key(secret))
    except (PyJWTError, UnicodeError):
        raise StartupError("secret: must be random text; a public key belongs in public_key") from None


def from_pem(text_or_path: str) -> list[Key]:
    """Every key in the `public_key` setting. There may be several, while one replaces another."""
    if "-----BEGIN" in text_or_path:
        # Environment files often spell the line ends as \n.
        source, text = "the text", text_or_path.replace("\\n", "\n")
    else:
        source = quoted(text_or_path)
        try:
            text = Path(text_or_path).expanduser().read_text(errors="replace")
        except OSError as error:
            raise StartupError(f"public_key: is not PEM, and cannot read {source}: {error.strerror}") from None
    try:
        keys = [_from_pem_block(block.encode(), kind) for block, kind in _find_pem_blocks(text)]
    except ValueError as error:
        raise StartupError(f"public_key: {source} holds {error}") from None
    if not keys:
        raise StartupError(f"public_key: {source} holds no PEM public key or certificate")
    return keys


def _from_pem_block(block: bytes, kind: str) -> Key:
    if "PRIVATE" in kind:
        raise ValueError("a private key; give only its public half")
    try:
        if kind == "CERTIFICATE":
            material: object = x509.load_pem_x509_certificate(block).public_key()
        else:
            material = load_pem_public_key(block)
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError(f"a {kind.lower()} that cannot be read") from None
    return Key(_algorithm_of(material), material)


def from_jwk(jwk: object) -> Key | None:
    """None for a key that is of no use here: providers also list those for encryption and other algorithms."""
    if not isinstance(jwk, dict) or jwk.get("use", "sig") != "sig":
        return None
    try:
        parsed = PyJWK(jwk)
        algorithm = _algorithm_of(parsed.key)
    except (PyJWTError, ValueError, TypeError, KeyError, NotImplementedError):
        return None
    return Key(algorithm, parsed.key, parsed.key_id) if algorithm == parsed.algorithm_name else None


def _algorithm_of(public_key: object) -> str:
    if isinstance(public_key, rsa.RSAPublicKey) and public_key.key_size >= _LEAST_RSA_BITS:
        return "RS256"
    if isinstance(public_key, ec.EllipticCurvePublicKey) and isinstance(public_key.curve, ec.SECP256R1):
        return "ES256"
    raise ValueError(f"a key that is neither RSA of {_LEAST_RSA_BITS} bits or more, nor EC on P-256")
