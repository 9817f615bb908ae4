"""Sending results to webhooks, mail and chat. The stage that does it is `stages/notify.py`."""
