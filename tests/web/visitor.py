"""A signed-in person without a browser."""

import re
from html import unescape
from html.parser import HTMLParser

from django.test import Client

from accounts.models import User
from knowgate.web.signin.passwords import BACKEND

_PROBLEMS = re.compile(r'(?:role="alert"|class="lead")>([^<]+)')


class _Fields(HTMLParser):
    """The values that a browser would send from the forms that post to the page itself."""

    def __init__(self):
        super().__init__()
        self.values, self._inside, self._select, self._textarea = {}, False, None, None

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name, kind = attributes.get("name"), attributes.get("type")
        if tag == "form":
            self._inside = attributes.get("method") == "post" and "action" not in attributes
        elif not self._inside:
            return
        elif tag == "input" and name and kind != "file" and (kind != "checkbox" or "checked" in attributes):
            self.values.setdefault(name, []).append(
                attributes.get("value", "on" if kind == "checkbox" else "")
            )
        elif tag == "select":
            self._select = name
        elif tag == "option" and ("selected" in attributes or self._select not in self.values):
            self.values[self._select] = [attributes["value"]]
        elif tag == "textarea":
            self._textarea = name

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea], self._textarea = (
                [data.removeprefix("\n").replace("\n", "\r\n")],
                None,
            )

    def handle_endtag(self, tag):
        self._inside = self._inside and tag != "form"


class Visitor:
    def __init__(self, api, language="en"):
        self.client = Client(headers={"Accept-Language": language})
        self.client.force_login(User.objects.get(id=api.id), BACKEND)

    def read(self, path, expect=200, **query):
        response = self.client.get(path, query)
        assert response.status_code == expect, f"{path} gave {response.status_code}"
        return unescape(response.getvalue().decode())

    def post(self, path, expect=302, **fields):
        """Agrees to the `consequences`, if the page shows any, unless `expect` is 200."""
        response = self.client.post(path, fields)
        asked = "" if response.streaming else response.text.partition('name="pending" value="')[2]
        self.consequences = unescape(" ".join(re.findall("<li>(.*?)</li>", asked)))
        if asked and expect != 200:
            response = self.client.post(path, {"pending": asked.partition('"')[0]})
        assert response.status_code == expect, (
            f"{path} gave {response.status_code}: {_PROBLEMS.findall(response.text)}"
        )
        return response.url if expect == 302 else unescape(response.getvalue().decode())

    def fields(self, path):
        parser = _Fields()
        parser.feed(self.client.get(path).content.decode())
        return parser.values

    def submit(self, path, expect=302, **typed):
        """Opens the page, changes some fields of its form, and saves."""
        return self.post(path, expect, **{**self.fields(path), **typed})
