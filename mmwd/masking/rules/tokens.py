"""Keys that their issuer marks with a prefix."""

import base64

from mmwd.masking.escapes import Span
from mmwd.masking.opaque import is_in_opaque_data
from mmwd.masking.patterns import BASE64, LONGEST_TOKEN, PADDING, SLASH, WORD_START, compiled
from mmwd.masking.rule import Rule

_ALNUM = "[A-Za-z0-9]"
_WORD = "[A-Za-z0-9_]"
_URLSAFE = "[A-Za-z0-9_-]"
_HEX = "[0-9a-f]"
_DOTTED = rf"(?:\.{_URLSAFE}{{2,}}+)*"
_LONGEST_TRIGGER = 16  # Longer repeats slow Hyperscan's compiler and exclude little more.
_SAMPLE = (
    r"EXAMPLE|[xX]{8}|0{12}"
    # Words, as in a name.
    r"|\A(?:[a-z]{1,14}\d{0,3}[-_])++[a-z]{0,14}\d{0,5}\Z|\A(?:[A-Z]++[-_])++[A-Z]*+\Z"
)


def _token(
    kind: str, prefix: str, alphabet: str, shortest: int, longest: int = LONGEST_TOKEN, *, then: str = ""
) -> Rule:
    body = f"{alphabet}{{{shortest},{longest}}}+{then}"
    pattern = rf"{WORD_START}(?:{prefix})(?P<body>{body})(?![A-Za-z0-9]|\*{{4}})"

    def confirm(line: bytes, start: int) -> list[Span]:
        token = not is_in_opaque_data(line, start) and compiled(pattern).match(line, start)
        return [token.span()] if token and not compiled(_SAMPLE).search(token["body"]) else []

    # An escape in the body must not hide the token, so a backslash counts as part of it here.
    first = r"[A-Za-z0-9+/\\]" if alphabet == BASE64 else alphabet
    return Rule(kind, f"(?:{prefix}){first}{{{min(shortest, _LONGEST_TRIGGER)}}}", confirm)


def _encoded_key_headers() -> str:
    """How a private key starts once its whole PEM file is in base64, as in a kubeconfig."""
    headers = (f"-----BEGIN {label}PRIVATE KEY".encode() for label in ("", "RSA ", "EC ", "OPENSSH "))
    return "|".join(base64.b64encode(header[:21]).decode() for header in headers)


TOKEN_RULES = (
    _token("mmwd_key", "mmw_|tm_", _ALNUM, 40),
    # Clouds and infrastructure
    _token("aws_key", "AKIA|ASIA|ABIA|ACCA", "[A-Z0-9]", 16, 16),
    _token("aws_key", "ABSKQmVkcm9ja0FQSUtleS|IQoJb3JpZ2luX2Vj|FwoGZXIvYXdz", BASE64, 60, then=PADDING),
    _token("aws_key", "bedrock-api-key-YmVk", BASE64, 60, then=PADDING),
    _token("azure_secret", r"[A-Za-z0-9_~.-]{3}\dQ~", "[A-Za-z0-9_~.-]", 31, 34),
    _token("google_key", "AIza", _URLSAFE, 35, 35),
    _token("google_key", "GOCSPX-", _URLSAFE, 24),
    _token("google_key", r"ya29\.(?:[a-z]\.)?", _URLSAFE, 30, then=_DOTTED),
    _token("google_key", f"1{SLASH}{SLASH}0", _URLSAFE, 60),
    _token("yandex_key", "AQVN|y[0-3]_", _URLSAFE, 35),
    _token("alibaba_key", "LTAI", _ALNUM, 16, 20),
    _token("digitalocean_token", "do[opr]_v1_", _HEX, 64),
    _token("vault_token", r"hv[sbr]\.", _URLSAFE, 24),
    _token("terraform_token", rf"{_ALNUM}{{14}}\.atlasv1\.", _URLSAFE, 60),
    _token("openshift_token", "sha256~", _URLSAFE, 43, 43),
    _token("tailscale_key", "tskey-[a-z]{3,7}-", _URLSAFE, 24),
    _token("doppler_token", r"dp\.(?:pt|ct|sa|st|st\.[a-z_]{2,12})\.", _ALNUM, 40),
    _token("databricks_token", "dapi", _HEX, 32, 32),
    _token("supabase_key", "sbp_|sb_secret_", _URLSAFE, 30),
    _token("planetscale_token", "pscale_(?:tkn|pw|oauth)_", _URLSAFE, 32),
    _token("netlify_token", "nfp_", _ALNUM, 36),
    _token("pulumi_token", "pul-", _HEX, 40),
    _token("heroku_key", "HRKU-", _URLSAFE, 36),
    _token("fly_token", "fm(?:1[ar]|2)_", BASE64, 100, then=PADDING),
    _token("grafana_token", "glsa_", _WORD, 41),
    _token("grafana_token", "glc_|eyJrIjoi", BASE64, 32, then=PADDING),
    _token("sentry_token", "sntry[su]_", BASE64, 60, then=f"{PADDING}(?:_{BASE64}++)?"),
    _token("newrelic_key", "NRAK-", "[A-Z0-9]", 27),
    _token("onepassword_token", "ops_eyJ", BASE64, 100, then=PADDING),
    # Git hosts and trackers
    _token("github_token", "gh[pousr]_", _ALNUM, 30),
    _token("github_token", "github_pat_", _WORD, 50),
    _token("gitlab_token", "gl(?:pat|dt|rt|ptt|cbt|ft|ffct|oas|soat|imt|agent)-|GR1348941", _URLSAFE, 20, then=_DOTTED),
    _token("atlassian_token", "ATATT3|ATCTT3|ATBB", _URLSAFE, 28, then=f"(?:{PADDING}[0-9A-F]{{8}})?"),
    _token("airtable_token", rf"pat{_ALNUM}{{14}}\.", _HEX, 64),
    _token("linear_key", "lin_api_", _ALNUM, 40),
    _token("notion_token", "ntn_|secret_", _ALNUM, 43, 48),
    _token("figma_token", "figd_", _URLSAFE, 40),
    _token("postman_key", "PMAK-", "[0-9a-f-]", 59),
    # Package registries
    _token("npm_token", "npm_", _ALNUM, 36),
    _token("pypi_token", "pypi-Ag", _URLSAFE, 50),
    _token("rubygems_key", "rubygems_", _HEX, 48),
    _token("nuget_key", "oy2", "[a-z0-9]", 43, 43),
    _token("docker_token", "dckr_[po]at_", _URLSAFE, 24),
    _token("artifactory_key", "AKCp|cmVmdGtu", _ALNUM, 56, 69),
    _token("clojars_token", "CLOJARS_", _HEX, 60),
    # Models
    _token("anthropic_key", "sk-ant-", _URLSAFE, 24),
    _token("openai_key", "sk-(?:proj|svcacct|admin|None)-", _URLSAFE, 24),
    _token("model_key", "sk-(?:or-v1-)?", _ALNUM, 32),
    _token("huggingface_token", "hf_", _ALNUM, 34, 40),
    _token("groq_key", "gsk_", _ALNUM, 48),
    _token("xai_key", "xai-", _ALNUM, 60),
    _token("perplexity_key", "pplx-", _ALNUM, 48),
    _token("replicate_token", "r8_", _ALNUM, 37, 37),
    _token("nvidia_key", "nvapi-", _URLSAFE, 60),
    _token("langsmith_key", "lsv2_(?:pt|sk)_", "[0-9a-f_]", 40),
    _token("pinecone_key", "pcsk_", _WORD, 50),
    # Chat and mail
    _token("slack_token", r"xox[abcdeprs]-|xapp-|xoxe\.xox[bp]-", "[A-Za-z0-9-]", 20),
    _token("telegram_token", r"\d{8,10}:AA", _URLSAFE, 32, 34),
    _token("discord_token", rf"[MNO][TDjz][A-Za-z0-9]{{22,24}}\.G{_URLSAFE}{{5}}\.", _URLSAFE, 27, 38),
    _token("sendgrid_key", r"SG\.", _URLSAFE, 22, 22, then=rf"\.{_URLSAFE}{{43}}"),
    _token("brevo_key", "xkeysib-", "[A-Za-z0-9-]", 64),
    # Payments
    _token("stripe_key", "[sr]k_(?:live|test|prod)_", _ALNUM, 16),
    _token("stripe_key", "whsec_", BASE64, 24, then=PADDING),
    _token("square_token", "sq0(?:atp|csp)-", _URLSAFE, 22),
    _token("shopify_token", "shp(?:at|ca|pa|ss)_", "[0-9a-fA-F]", 32),
    # Formats
    _token("jwt", r"eyJ", _URLSAFE, 10, then=rf"\.{_URLSAFE}*+\.{_URLSAFE}{{8,}}+{_DOTTED}"),
    _token("private_key", "AGE-SECRET-KEY-1", "[A-Z0-9]", 58),
    _token("private_key", _encoded_key_headers(), BASE64, 60, then=PADDING),
)
