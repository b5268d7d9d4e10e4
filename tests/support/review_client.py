"""Works the review page without a browser, by reading its HTML and posting its forms."""

import html
import re

from everylabel.model.answers import read_answers

OWN = {"Origin": "http://localhost"}


def act(client, action, image="", label=None, headers=OWN, **form):
    """Gives the page that the browser would go on to."""
    form |= {} if label is None else {"label": label}
    return client.post(f"/{action}", query_string={"image": image}, data=form, headers=headers, follow_redirects=True)


def text(page, name="image"):
    found = re.search(rf'id="{name}"[^>]*>([^<]*)', page.text)
    return found and html.unescape(found[1])


def shown(client, name="image"):
    return text(client.get("/", follow_redirects=True), name)


def submit(client, page, action, **form):
    """The page's first form for that action."""
    address = html.unescape(re.search(rf'action="((?:/audit)?/{action}\?[^"]*)', page.text)[1])
    return client.post(address, data=form, headers=OWN, follow_redirects=True)


def fields(page, name):
    return [html.unescape(value) for value in re.findall(rf'name="{name}" value="([^"]*)', page.text)]


def confirm(client, page, **form):
    return submit(client, page, "confirm", **{name: fields(page, name) for name in ("image", "seen", "label")}, **form)


def saved(model, columns=("image", "label", "annotator")):
    return read_answers(model)[list(columns)].to_numpy().tolist()
