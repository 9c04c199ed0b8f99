from tests.harness import Api


def test_the_page_needs_no_key_and_allows_no_other_host(gateway):
    keyless = Api(gateway.api.port)
    page = keyless.request("GET", "/")
    assert (page.status, page.headers.get_content_type()) == (200, "text/html")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert keyless.request("GET", "/", headers={"If-None-Match": page.headers["ETag"]}).status == 304


def test_the_chart_library_comes_with_its_licence(gateway):
    assert "The MIT License" in gateway.api.request("GET", "/console/vendor/uPlot.LICENSE.txt").text


def test_only_the_consoles_own_files_are_served(gateway):
    for path in "/console/", "/console/files.py", "/console/../files.py", "/console/%2e%2e/files.py":
        assert gateway.api.request("GET", path).status == 404, path
