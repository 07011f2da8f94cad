"""The one settings file. Everything that an operator may set is a MEMORYCONSOLE_ environment variable."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from memoryconsole import environment, folder

ENV = environment.read()
# Turns run side by side on small matrices, where NumPy's own threads only spin. It reads this when it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

PACKAGE_DIR = Path(__file__).resolve().parent
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent
DATA_DIR, _own_secret = folder.prepare(ENV.DATA_DIR)
SECRET_KEY = ENV.SECRET_KEY or _own_secret
DEBUG = False

MODEL_URL = ENV.MODEL_URL
MODEL = ENV.MODEL
MODEL_KEY = ENV.MODEL_KEY
EMBEDDING_MODEL = ENV.EMBEDDING_MODEL
METRICS_KEY = ENV.METRICS_KEY

DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 1024 * 1024
MAX_UPLOAD_MB = ENV.MAX_UPLOAD_MB
MAX_IN_FLIGHT = ENV.MAX_IN_FLIGHT
RATE_LIMIT = ENV.RATE_LIMIT

PUBLIC_URL = ENV.PUBLIC_URL.rstrip("/").lower()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *ENV.ALLOWED_HOSTS]
PROXIES = ENV.PROXIES
if PUBLIC_URL:
    _host = urlsplit(PUBLIC_URL).hostname or ""
    ALLOWED_HOSTS.append(f"[{_host}]" if ":" in _host else _host)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    PROXIES = PROXIES or ["127.0.0.1", "::1"]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
# A client that forges this only makes its own cookies stricter, so it is believed from anybody.
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

SQLITE: dict[str, Any] = {
    "ENGINE": "memoryconsole.databases.fair_sqlite",
    "NAME": DATA_DIR / folder.DATABASE,
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # Without `fullfsync`, macOS reports a write as done while it is still in the drive's cache.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
        "PRAGMA fullfsync=ON; PRAGMA wal_autocheckpoint=8000",
    },
}
DATABASES = {"default": SQLITE}
if ENV.DATABASE_URL:
    _postgres = DATABASES["default"] = environ.Env.db_url_config(ENV.DATABASE_URL)
    _postgres["CONN_HEALTH_CHECKS"] = True
    _postgres["OPTIONS"] = {
        "connect_timeout": 5,
        "tcp_user_timeout": 15_000,
        # A short `reconnect_timeout` keeps the pool's back-off from outlasting an outage.
        "pool": {"min_size": 1, "max_size": 24, "timeout": 5, "reconnect_timeout": 2},
    } | _postgres.get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CHANNEL_LAYERS: dict[str, Any] = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
if ENV.REDIS_URL:
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "channels_redis.core.RedisChannelLayer",
        "CONFIG": {
            "hosts": [{"address": ENV.REDIS_URL, "socket_connect_timeout": 2, "socket_timeout": 10}],
            "prefix": f"memoryconsole:{DATABASES['default']['NAME']}",
            "group_expiry": 120,
        },
    }

INSTALLED_APPS = [
    "memoryconsole",
    "policies",
    "recall",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "template_partials",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "memoryconsole.serving.headers.Middleware",
    "memoryconsole.serving.outages.Middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "memoryconsole.pages.frame.reader_time_zone",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "memoryconsole.urls"
ASGI_APPLICATION = "memoryconsole.asgi.application"
LOGIN_URL = "sign_in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign_in"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = 0.25  # Hours.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_TEMPLATE = "429.html"
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True  # It would keep the path of a sign-in link.

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "memoryconsole.pages.frame.frame",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "memoryconsole.pages.tags",
                "template_partials.templatetags.partials",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
SERVESTATIC_USE_FINDERS = True

TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"discreet": {"()": "memoryconsole.serving.logs.Formatter"}},
    "filters": {"faults": {"()": "django.utils.log.CallbackFilter", "callback": lambda record: record.exc_info}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "discreet"}},
    "root": {"handlers": ["console"], "level": "ERROR" if ENV.LOG_LEVEL == "error" else "WARNING"},
    "loggers": {
        "django.request": {"level": "ERROR", "filters": ["faults"]},
        "memoryconsole": {"level": ENV.LOG_LEVEL.upper()},
        # A first start spends minutes on the model, and says so.
        "recall.search.embedding": {"level": "ERROR" if ENV.LOG_LEVEL == "error" else "INFO"},
    },
}
