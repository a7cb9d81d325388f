"""Exits 0 while the server in this container is ready."""

import os
import ssl
import urllib.request

context = ssl.create_default_context()
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the certificate is for the name that clients use
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
scheme = "https" if os.environ.get("COILSIGHT_TLS_CERT") else "http"
opener.open(f"{scheme}://127.0.0.1:{os.environ.get('COILSIGHT_HTTP_PORT', 8000)}/health/ready", timeout=3)
