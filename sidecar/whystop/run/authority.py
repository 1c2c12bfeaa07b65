"""A certificate authority that lives for one run. Its key stays in this process's memory."""

import ipaddress
import secrets
import ssl
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_CLOCK_ERROR = timedelta(days=1)
_LIFE = timedelta(days=365)  # Apple's systems refuse a server certificate that lasts much longer
_EVERY_ADDRESS = [x509.IPAddress(ipaddress.ip_network(network)) for network in ("0.0.0.0/0", "::/0")]
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)


class Authority:
    """Clients take its word only for `patterns`, as far as name constraints can say so."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._server_key = ec.generate_private_key(ec.SECP256R1())
        # Clients find an issuer by its name, and one run may be inside another.
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"whystop run {secrets.token_hex(4)}")])
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.certificate = self._sign(
            self._begin(self._name, self._key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_SIGNS_CERTIFICATES, critical=True)
            .add_extension(_constraints(patterns), critical=True)
        )

    def context_for(self, host: str) -> ssl.SSLContext:
        if host not in self._contexts:
            self._contexts[host] = self._make_context(host)
        return self._contexts[host]

    def _make_context(self, host: str) -> ssl.SSLContext:
        address = _address(host)
        name = x509.IPAddress(address) if address else x509.DNSName(host)
        certificate = self._sign(
            self._begin(x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, "whystop")]), self._server_key)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        )
        # The ssl module loads a key only from a file, so the server's key goes there encrypted, for a moment.
        password = secrets.token_hex().encode()
        encryption = serialization.BestAvailableEncryption(password)
        key = self._server_key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        with NamedTemporaryFile(buffering=0) as file:
            file.write(certificate + key)
            context.load_cert_chain(file.name, password=password)
        return context

    def _begin(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - _CLOCK_ERROR)
            .not_valid_after(now + _LIFE)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )

    def _sign(self, builder: x509.CertificateBuilder) -> bytes:
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _constraints(patterns: Iterable[str]) -> x509.NameConstraints:
    """A constraint is a domain with all that is under it, so a pattern gives what follows its last star."""
    domains: list[x509.GeneralName] = []
    addresses: list[x509.GeneralName] = []
    for pattern in patterns:
        if address := _address(pattern):
            addresses.append(x509.IPAddress(ipaddress.ip_network(address)))
        else:
            domains.append(x509.DNSName(pattern.rpartition("*")[2].partition(".")[2] if "*" in pattern else pattern))
    # A kind of name that is not mentioned would be free.
    permitted = [*(dict.fromkeys(domains) or [x509.DNSName("invalid")]), *dict.fromkeys(addresses)]
    return x509.NameConstraints(permitted, None if addresses else _EVERY_ADDRESS)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
