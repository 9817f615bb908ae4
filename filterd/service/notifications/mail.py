"""Handing a mail to its server. Apprise reads the URL and writes the mail, but does not tell who was refused."""

import logging
import math
import smtplib
from collections.abc import Iterator

from apprise import NotifyFormat
from apprise.conversion import convert_between
from apprise.plugins.email import NotifyEmail
from apprise.plugins.email.common import EmailMessage
from apprise.plugins.email.smtp import AppriseSMTPController

from filterd.service.logs import log
from filterd.service.notifications.message import Message
from filterd.service.notifications.sender import SendFailure, why_unreachable


class _Session(AppriseSMTPController):
    has_connected = False

    def submit(self, sender: str, recipients: list[str], mail: str) -> dict[str, int]:
        """Return the recipients that were refused, with their reply codes."""
        assert self._socket
        self.has_connected = True
        try:
            refused = self._socket.sendmail(sender, recipients, mail)
        except smtplib.SMTPRecipientsRefused as error:
            refused = dict.fromkeys(recipients, (421, b"")) | error.recipients  # after a 421, the rest go unasked
        return {address: code for address, (code, _) in refused.items()}


def send_mail(service: NotifyEmail, message: Message, delivered: frozenset[str]) -> SendFailure | None:
    """Send to every recipient who does not have it yet. A reply's text is never shown, as it can quote a login."""
    reached, failure = set(delivered), None
    refused: dict[str, int] = {}
    session = _session(service)
    service.throttle()
    try:
        with session:
            for mail in _mails(service, message):
                if recipients := [one for one in mail.to_addrs if one not in reached and one not in refused]:
                    refused |= session.submit(str(service.from_addr[1]), recipients, mail.body)
                    reached |= set(recipients) - refused.keys()
    except smtplib.SMTPDataError as error:
        failure = SendFailure(
            f"the mail server answered {error.smtp_code} to the message", is_final=error.smtp_code >= 500
        )
    except smtplib.SMTPResponseException as error:
        failure = SendFailure(f"the mail server answered {error.smtp_code} to the login or the sender", is_outage=True)
    except OSError as error:
        failure = SendFailure(why_unreachable(error), is_outage=not session.has_connected)
    if refused:
        log(logging.ERROR, "the mail server refuses recipients; correct the destination's URL", refused=refused)
    failure = failure or _failure_of(refused, is_anyone_reached=bool(reached))
    return failure and failure._replace(delivered=frozenset(reached))


def _failure_of(refused: dict[str, int], is_anyone_reached: bool) -> SendFailure | None:
    """A server that refuses everyone for good may not relay. That can be mended, and then all should arrive."""
    if not refused:
        return None
    reason = "the mail server refused " + ", ".join(f"{address} with {code}" for address, code in refused.items())
    is_permanent = min(refused.values()) >= 500
    return SendFailure(reason, is_permanent and is_anyone_reached, is_outage=is_permanent and not is_anyone_reached)


def _session(service: NotifyEmail) -> _Session:
    return _Session(
        service.smtp_host,
        service.port or 0,
        str(service.secure_mode),
        service.user,
        service.password,
        service.verify_certificate,
        math.ceil(
            service.socket_read_timeout
        ),  # it covers every reply too, and a server may take its time over a message
    )


def _mails(service: NotifyEmail, message: Message) -> Iterator[EmailMessage]:
    """Yield one for each `to` address."""
    form = service.resolve_format(NotifyFormat.TEXT)
    yield from NotifyEmail.prepare_emails(
        subject=message.title,
        body=convert_between(NotifyFormat.TEXT, form, message.body),
        notify_format=form,
        from_addr=service.from_addr,
        to=service.targets,
        cc=service.cc,
        bcc=service.bcc,
        reply_to=service.reply_to,
        smtp_host=service.smtp_host,
        headers={"X-Application": service.app_id, **service.headers},
        names=service.names,
        pgp=service.pgp,
        pgp_mode=service.pgp_mode,
        tzinfo=service.tzinfo,
    )
