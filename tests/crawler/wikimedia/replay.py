"""Wikidata and Commons on loopback. It notes every breach of Wikimedia's robot policy."""

import hashlib
import json
import re
import threading
import time
from collections import Counter, defaultdict
from urllib.parse import parse_qsl, urlsplit

from tests.helpers import Server

CONTACT = "me@example.org"
_PAGE = 20  # results, so that continuations occur


def claim(value, rank="normal"):
    return {"mainsnak": {"snaktype": "value", "datavalue": {"value": value}}, "rank": rank}


def day(iso, precision=11):
    return {"time": f"+{iso}T00:00:00Z", "precision": precision}


def item(qid, name, born="1970-01-01", kind="Q5", aliases=(), **properties):
    properties = {"P31": {"id": kind}, "P569": born and day(born), **properties}
    return {
        "id": qid,
        "labels": {"mul": {"value": name}},
        "aliases": {"en": [{"value": alias} for alias in aliases]} if aliases else [],
        "descriptions": {"en": {"value": f"described as {qid}"}},
        "claims": {prop: [claim(value)] for prop, value in properties.items() if value},
    }


def file_page(pageid, title, mime="image/jpeg", **fields):
    fields = {"LicenseShortName": "CC BY 4.0", "Artist": f"<a href='//x'>Camera {pageid}</a>", **fields}
    metadata = {name: {"value": value} for name, value in fields.items() if value}
    info = {"descriptionurl": f"https://commons.test/wiki/{title}", "mime": mime, "extmetadata": metadata}
    return {"pageid": pageid, "ns": 6, "title": title, "imageinfo": [info]}


class Wikimedia(Server):
    def __init__(self):
        super().__init__()
        self.items, self.merged, self.pages, self.photos, self.depicts = {}, {}, {}, {}, {}
        self.categories = defaultdict(list)  # by title: page ids of files, and titles of subcategories
        self.meddle = lambda question: None  # it may answer in the API's place
        self.questions, self.downloads, self.breaches = [], [], []
        self.utm = "utm_content=thumbnail"
        self._lock, self._busy = threading.Lock(), Counter()
        self._api_free = self._all_free = 0.0
        self.options = {
            "contact": CONTACT,
            "wikidata_api": f"{self.url}/wikidata/w/api.php",
            "commons_api": f"{self.url}/commons/w/api.php",
        }

    def add(self, *items):
        self.items |= {one["id"]: one for one in items}

    def add_file(self, page, photo, categories=(), depicts=()):
        self.pages[page["pageid"]], self.photos[page["pageid"]] = page, photo
        self.depicts[page["pageid"]] = list(depicts)
        for category in categories:
            self.categories[f"Category:{category}"].append(page["pageid"])

    def route(self, request):
        url = urlsplit(request.path)
        kind = "api" if url.path.endswith("/w/api.php") else "media"
        question, started = dict(parse_qsl(url.query, keep_blank_values=True)), time.monotonic()
        with self._lock:
            self._busy[kind] += 1
            self._check(kind, request, question, started)
        try:
            answer = self._api(url.path, question) if kind == "api" else self._media(url)
            _, headers, _ = answer = answer if isinstance(answer, tuple) else (200, {}, answer)
            now = time.monotonic()
            if kind == "api":
                self._api_free = now + 5 if now - started > 1 else started + 60 / 200
                self._all_free = max(self._all_free, now + float(headers.get("Retry-After", 0)))
            return answer
        finally:
            with self._lock:
                self._busy[kind] -= 1

    def _check(self, kind, request, question, now):
        agent = request.headers["User-Agent"]
        rules = {
            "a contact in the User-Agent": re.fullmatch(rf"webface/\S+ \({CONTACT}\) \S+/\S+", agent),
            "gzip": "gzip" in request.headers["Accept-Encoding"],
            "Retry-After": now >= self._all_free,
            "two downloads at a time": self._busy["media"] <= 2,
            "one API request at a time": self._busy["api"] <= 1,
        }
        if kind == "api":
            batch = question.get("ids") or question.get("pageids") or ""
            rules["200 requests a minute, and a rest after a slow one"] = now >= self._api_free
            rules["maxlag"] = question.get("maxlag") == "5"
            rules["50 ids at a time"] = batch.count("|") < 50
        self.breaches += [f"{rule}: {request.path}" for rule, is_kept in rules.items() if not is_kept]

    def _media(self, url):
        if url.path == "/robots.txt":
            return "User-agent: *\nDisallow: /wikidata/w/\nDisallow: /commons/w/"
        if not (thumbnail := re.fullmatch(r"/thumb/1280px-(\d+)\.jpg", url.path)):
            self.breaches += [] if "tdmrep" in url.path else [f"thumbnails as given: {url.path}"]
            return 404, {}, ""
        if url.query != self.utm:
            self.breaches.append(f"thumbnails as given: {url.query}")
        self.downloads.append(int(thumbnail[1]))
        time.sleep(0.01)  # long enough for a third download to be caught
        photo = self.photos[int(thumbnail[1])]
        return photo() if callable(photo) else photo

    def _api(self, path, question):
        self.questions.append(question)
        answer = self.meddle(question)
        if answer is None:
            answer = self._wikidata(question) if "wikidata" in path else self._commons(question)
        return json.dumps(answer) if isinstance(answer, dict) else answer

    def _wikidata(self, question):
        if question["action"] == "wbsearchentities":
            start, hits = int(question.get("continue", 0)), []
            for qid, one in self.items.items():
                aliases = (alias for group in dict(one["aliases"]).values() for alias in group)
                names = [term["value"] for term in (*one["labels"].values(), *aliases)]
                names = [name for name in names if name.lower().startswith(question["search"].lower())]
                hits += [{"id": qid, "match": {"text": min(names, key=len)}}] if names else []
            more = {"search-continue": start + _PAGE} if len(hits) > start + _PAGE else {}
            return {"search": hits[start : start + _PAGE], **more}
        if question["action"] == "query":
            imdb = json.dumps(question["srsearch"].removeprefix("haswbstatement:P345="))
            hits = [{"title": qid} for qid, one in self.items.items() if imdb in json.dumps(one["claims"])]
            return {"query": {"search": hits}}
        ids = question["ids"].split("|")
        if any(len(qid) > 11 for qid in ids):
            return {"error": {"code": "no-such-entity", "info": "Could not find an entity."}}
        missing = {qid: {"id": qid, "missing": ""} for qid in ids}
        return {"entities": {qid: self.items.get(self.merged.get(qid, qid), missing[qid]) for qid in ids}}

    def _commons(self, question):
        if question["action"] == "wbgetentities":
            return {"entities": {id_: self._media_info(id_) for id_ in question["ids"].split("|")}}
        if question.get("list") == "search":
            qid = question["srsearch"].removeprefix("haswbstatement:P180=")
            hits = [{"ns": 6, "pageid": pageid} for pageid, qids in self.depicts.items() if qid in qids]
            return _paged("search", "sroffset", hits, question)
        if question.get("list") == "categorymembers":
            members = [
                {"ns": 6, "pageid": one} if isinstance(one, int) else {"ns": 14, "title": f"Category:{one}"}
                for one in self.categories[question["cmtitle"]]
            ]
            return _paged("categorymembers", "cmcontinue", members, question)
        if "titles" in question:
            pages = [page for page in self.pages.values() if page["title"] == question["titles"]]
            pages = [self._with_thumbnail(page, question) for page in pages]
            older = {"continue": {"iistart": "2010-04-16T22:53:21Z", "continue": "||"}}
            return {"query": {"pages": pages or [{"title": question["titles"], "missing": True}]}, **older}
        pages = [self.pages[int(pageid)] for pageid in question["pageids"].split("|")]
        return {"query": {"pages": [self._with_thumbnail(page, question) for page in pages]}}

    def _with_thumbnail(self, page, question):
        url = f"{self.url}/thumb/{question['iiurlwidth']}px-{page['pageid']}.jpg?{self.utm}"
        extra = {"thumburl": url, "sha1": hashlib.sha1(page["title"].encode()).hexdigest()}
        return page | {"imageinfo": [page["imageinfo"][0] | extra]}

    def _media_info(self, id_):
        tags = [claim({"id": qid}) for qid in self.depicts[int(id_[1:])]]
        return {"id": id_, "statements": {"P180": tags} if tags else []}


def _paged(name, token, results, question):
    start = int(question.get(token, 0))
    more = {"continue": {token: start + _PAGE, "continue": "-||"}} if len(results) > start + _PAGE else {}
    return {"query": {name: results[start : start + _PAGE]}, **more}
