import re

import pytest
from jsonschema import Draft202012Validator

from tests.harness import Api


class CheckedApi(Api):
    """Holds every answer, and every request that succeeds, against the OpenAPI document."""

    def __init__(self, api):
        super().__init__(api.port, api.key)
        self.document = api.get("/openapi.json")
        # Clients must ignore unknown fields, so the document allows them. Here they are fields that it forgot.
        for schema in self.document["components"]["schemas"].values():
            schema["additionalProperties"] = False

    def request(self, method, path, body=None, headers=None, **query):
        response = super().request(method, path, body, headers, **query)
        if response.status != 200:
            self._check(response.json, self.document["components"]["responses"]["Failure"])
            return response
        operation = self._operation(method, path.partition("?")[0])
        assert set(query) <= {parameter["name"] for parameter in operation["parameters"]}
        assert response.headers.get_content_type() in operation["responses"]["200"]["content"]
        if response.headers.get_content_type() == "application/json":
            self._check(response.json, operation["responses"]["200"])
            if isinstance(body, dict) and not any("error" in reply for reply in response.json.get("replies", ())):
                self._check(body, operation["requestBody"])
        return response

    def refused(self, method, path, body=None, headers=None, **query):
        """The refusal in one line: status, code and message."""
        response = self.request(method, path, body, headers, **query)
        assert response.status != 200, response.text
        return "{} {code}: {message}".format(response.status, **response.json["error"])

    def _operation(self, method, path):
        paths = self.document["paths"]
        [template] = [each for each in paths if re.fullmatch(re.sub(r"{\w+}", "[^/]+", each), path)]
        return paths[template][method.lower()]

    def _check(self, value, described):
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": self.document["components"]}).validate(value)


@pytest.fixture
def api(gateway):
    return CheckedApi(gateway.api)
