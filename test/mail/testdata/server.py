"""An SMTP server that wants TLS and a password, and keeps what it is given in a maildir.

Usage: server.py PORT MAILDIR CERTIFICATE KEY
"""

import asyncio
import ssl
import sys

from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import SMTP, AuthResult


class Strict(Mailbox):
    """Knows no stranger, and turns each latecomer away once."""

    def __init__(self, maildir):
        super().__init__(maildir)
        self.turned_away = set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("stranger@"):
            return "550 no such user"
        if address.startswith("latecomer@") and address not in self.turned_away:
            self.turned_away.add(address)
            return "451 come back later"
        envelope.rcpt_tos.append(address)
        return "250 OK"


def authenticate(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"lab", b"s3cret"), handled=False)


async def serve(port, maildir, certificate, key):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    handler = Strict(maildir)

    def session():
        return SMTP(handler, hostname="localhost", tls_context=tls, require_starttls=True, authenticator=authenticate, auth_required=True)

    server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", int(port))
    await server.serve_forever()


asyncio.run(serve(*sys.argv[1:]))
