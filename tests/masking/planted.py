"""Made-up credentials in the places where real ones leak. All are built at run time."""

import base64
import json
import random
import string
from collections.abc import Callable, Iterator
from typing import NamedTuple

ALNUM = string.ascii_letters + string.digits
URLSAFE = ALNUM + "_-"
BASE64 = ALNUM + "+/"
HEX = "0123456789abcdef"
UPPER = string.ascii_uppercase + "234567"


class Planted(NamedTuple):
    group: str
    text: str
    secrets: list[str]  # What must turn into `*`. The rest of the text must stay.


def draw(rng: random.Random, length: int, alphabet: str = ALNUM) -> str:
    return "".join(rng.choices(alphabet, k=length))


def tokens(rng: random.Random) -> list[str]:
    def after(prefix: str, length: int, alphabet: str = ALNUM) -> str:
        return prefix + draw(rng, length, alphabet)

    return [
        after("mmw_", 40), after("tm_", 48), after("AKIA", 16, UPPER), after("ASIA", 16, UPPER),
        after("IQoJb3JpZ2luX2Vj", 700, BASE64) + "==", after("AIza", 35, URLSAFE),
        after("GOCSPX-", 28, URLSAFE), after("ya29.", 160, URLSAFE), after("1//0", 99, URLSAFE),
        after("abc8Q~", 34), after("y0_", 55, URLSAFE), after("dop_v1_", 64, HEX), after("hvs.", 90, URLSAFE),
        after("", 14) + after(".atlasv1.", 67), after("tskey-auth-", 45), after("dp.st.prd.", 43),
        after("dapi", 32, HEX), after("sbp_", 40, HEX), after("sha256~", 43, URLSAFE),
        after("glsa_", 32) + after("_", 8, HEX), after("sntryu_", 64, HEX), after("ghp_", 36),
        after("ghs_", 36), after("github_pat_", 22) + after("_", 59), after("glpat-", 20, URLSAFE),
        after("ATATT3", 177, URLSAFE) + after("=", 8, HEX.upper()), after("lin_api_", 40), after("ntn_", 46),
        after("npm_", 36), after("pypi-AgEIcHlwaS5vcmc", 150, URLSAFE), after("rubygems_", 48, HEX),
        after("dckr_pat_", 27, URLSAFE), after("AKCp", 69), after("sk-ant-api03-", 95, URLSAFE),
        after("sk-proj-", 156, URLSAFE), after("sk-", 48), after("sk-or-v1-", 64, HEX),
        after("hf_", 34, string.ascii_letters), after("gsk_", 52), after("xai-", 80),
        after("xoxb-", 12, string.digits) + after("-", 13, string.digits) + after("-", 24),
        after("7", 9, string.digits) + after(":AA", 33, URLSAFE),
        after("MT", 24) + after(".G", 5) + after(".", 38, URLSAFE),
        after("SG.", 22, URLSAFE) + after(".", 43, URLSAFE), after("sk_live_", 24), after("rk_test_", 99),
        after("whsec_", 32), after("shpat_", 32, HEX), after("AGE-SECRET-KEY-1", 58, UPPER),
        after("eyJ", 33) + after(".eyJ", 120, URLSAFE) + after(".", 43, URLSAFE),
        base64.b64encode(f"-----BEGIN RSA PRIVATE KEY-----\n{draw(rng, 900)}".encode()).decode(),
    ]  # fmt: skip


def common_keys(rng: random.Random) -> dict[str, str]:
    """A model-written list of what widely used vendors issue today. Keys with no mark of their own are not in it."""
    lower, digits = string.ascii_lowercase + string.digits, string.digits

    def key(*parts: str | int | tuple[int, str]) -> str:
        sized = ((part, ALNUM) if isinstance(part, int) else part for part in parts)
        return "".join(part if isinstance(part, str) else draw(rng, *part) for part in sized)

    return {
        "Airtable": key("pat", 14, ".", (64, HEX)), "Anthropic": key("sk-ant-api03-", (93, URLSAFE), "AA"),
        "Apify": key("apify_api_", 36), "Atlassian": key("ATATT3", (177, URLSAFE), "=", (8, HEX.upper())),
        "AWS": key("AKIA", (16, UPPER)), "Azure AI": key(52, "JQQJ99", 26), "Brave": key("BSA", (28, URLSAFE)),
        "Cerebras": key("csk-", (48, lower)), "CircleCI": key("CCIPAT_", 22, "_", (40, HEX)),
        "Clerk": key("sk_test_", 42), "Cloudflare": key("cfut_", 40, (8, HEX)), "crates.io": key("cio", 32),
        "Cursor": key("key_", (64, HEX)), "DeepSeek": key("sk-", (32, HEX)), "Docker": key("dckr_pat_", (27, URLSAFE)),
        "DigitalOcean": key("dop_v1_", (64, HEX)), "ElevenLabs": key("sk_", (48, HEX)),
        "Figma": key("figd_", (40, URLSAFE)), "Firecrawl": key("fc-", (32, HEX)), "Fireworks": key("fw_", 24),
        "Fly": key("fm2_", (300, BASE64)), "Gemini": key("AQ.Ab8RN6", (44, URLSAFE)), "GitHub": key("ghp_", 36),
        "GitLab": key("glpat-", (27, URLSAFE), ".01.", (9, lower)), "Google": key("AIza", (35, URLSAFE)),
        "Groq": key("gsk_", 52), "Heroku": key("HRKU-AA", (58, URLSAFE)), "Jina": key("jina_", 60),
        "HubSpot": key("pat-na1-", (8, HEX), *("-", (4, HEX)) * 3, "-", (12, HEX)), "Linear": key("lin_api_", 40),
        "Hugging Face": key("hf_", (34, string.ascii_letters)), "Mailgun": key("key-", (32, HEX)),
        "LangSmith": key("lsv2_pt_", (32, HEX), "_", (10, HEX)), "Mailchimp": key((32, HEX), "-us21"),
        "Mapbox": key("sk.eyJ", 80, ".", (22, URLSAFE)), "Meta": key("EAA", 180), "Neon": key("napi_", (64, lower)),
        "Neon database": key("npg_", 12), "Netlify": key("nfp_", 36), "Notion": key("ntn_", (11, digits), 35),
        "npm": key("npm_", 36), "OpenAI": key("sk-proj-", (156, URLSAFE)), "OpenRouter": key("sk-or-v1-", (64, HEX)),
        "Perplexity": key("pplx-", 48), "Pinecone": key("pcsk_", 6, "_", 63), "PostHog": key("phx_", 47),
        "Render": key("rnd_", 28), "Replicate": key("r8_", 37), "Resend": key("re_", 8, "_", 24),
        "SendGrid": key("SG.", (22, URLSAFE), ".", (43, URLSAFE)), "Sentry": key("sntryu_", (64, HEX)),
        "Slack": key("xoxb-", (13, digits), "-", (13, digits), "-", 24), "Stripe": key("sk_live_", 99),
        "Supabase": key("sb_secret_", (31, URLSAFE)), "Tavily": key("tvly-dev-", 32), "Twilio": key("SK", (32, HEX)),
        "Telegram": key("8", (9, digits), ":AA", (33, URLSAFE)), "Together": key("tgp_v1_", (43, URLSAFE)),
        "Vercel": key("vcp_", 56), "W&B": key("wandb_v1_", 27, "_", 49), "xAI": key("xai-", 80),
        "Yandex Cloud": key("AQVN", (36, URLSAFE)), "Yandex IAM": key("t1.9euelZ", (150, URLSAFE), ".", (86, URLSAFE)),
        "Yandex storage": key("YCO", (37, URLSAFE)), "Wallet": key("xprv", 107),
    }  # fmt: skip


TOKEN_PLACES = [
    "§", "use § please", "one\n§\ntwo", "a\t§", "GITHUB_TOKEN=§", 'x = "§"', "**§**", "ключ§конец",
    "https://example.com/?a=1&b=§&c=2", "\x1b[32m§\x1b[0m", "q%3D§", "git clone https://bob:§@example.com/r",
]  # fmt: skip
PASSWORD_PLACES = [
    "DB_PASSWORD=§", "export PGPASSWORD='§'", 'MYSQL_PWD="§" mysql', "SMTP_PASS=§\nPORT=25",
    "password: §\nport: 1", "  POSTGRES_PASSWORD: §\n", "password = §\n", 'password = "§"',
    '{"user": "bob", "password": "§"}', "{'passwd': '§'}", "connect(user='bob', password='§')",
    "const dbPassword = `§`;", 'password := "§"', "'password' => '§',", 'password: str = "§"',
    'config["password"] = "§"', "auth: { pass: '§' }", "spring.datasource.password=§",
    "<password>§</password>", '<add key="Password" value="§" />',
    "Server=db;User Id=sa;Password=§;Encrypt=true", "Password=§;Server=db", "Uid=sa;Pwd=§;",
    "host=db password=§ sslmode=require", "jdbc:mysql://db/app?user=bob&password=§&ssl=true",
    "postgres://app:§@db.example:5432/app", "redis://:§@cache", "app:§@tcp(db:3306)/app",
    "tool --password § --verbose", "tool --password=§", '["tool", "--password", "§"]',
    "mysql -u root -p§ app", "sshpass -p '§' ssh box", "docker login -u bob -p § ghcr.io",
    "redis-cli -h cache -a §", "curl -s \\\n  -u bob:§ https://example.com", "openssl rsa -passin pass:§",
    "ENV DB_PASSWORD §", "machine example.com login bob password §",
    "machine example.com\n  login bob\n  password §\n", "CREATE USER bob WITH PASSWORD '§';",
    "CREATE USER bob IDENTIFIED BY '§';", 'setPassword("§")', "define('DB_PASSWORD', '§');",
    "- name: DB_PASSWORD\n  value: §\n", "the password is §.", "Пароль: §", "**Password:** §",
    "${DB_PASSWORD:-§}",
]  # fmt: skip
KEY_PLACES = [
    "API_KEY=§", "aws_secret_access_key = §", "aws configure set aws_secret_access_key §",
    "SECRET_KEY_BASE=§", "STRIPE_KEY=§", "client_secret: §", '{"access_token":"§"}', "apiKey: '§'",
    'const apiKey =\n  "§";', "X-Api-Key: §", "PRIVATE-TOKEN: §", "Authorization: Bearer §",
    'curl -H "Authorization: token §" x', '{"Authorization": "Bearer §"}',
    "Cookie: theme=dark; sessionid=§; lang=en", "Set-Cookie: sid=§; Path=/",
    "//registry.npmjs.org/:_authToken=§", '{"auths": {"ghcr.io": {"auth": "§"}}}', "tool --token § run",
    "https://example.com/?api_key=§&page=2", "AccountName=a;AccountKey=§;EndpointSuffix=x", "My API key is §",
    "https://a.blob.example/c?sv=1&sig=§", "https://hooks.slack.com/services/§",
]  # fmt: skip


def passwords(rng: random.Random) -> list[str]:
    word = rng.choice(["hunter", "Sunshine", "tr0ub4dor", "Winter", "qwerty"])
    return [draw(rng, 18), word + draw(rng, 4, string.digits), f"{word}!{draw(rng, 3, string.digits)}@x"]


def keys(rng: random.Random) -> list[str]:
    return [draw(rng, 40), draw(rng, 32, HEX), "Q" + draw(rng, 42, BASE64) + "=", "Q" + draw(rng, 300, URLSAFE)]


def private_keys(rng: random.Random) -> Iterator[Planted]:
    body = [*(draw(rng, 1) + draw(rng, 63, BASE64) for _ in range(6)), "Q" + draw(rng, 21, BASE64) + "=="]
    for label in ("RSA PRIVATE KEY", "PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"):
        lines = [f"-----BEGIN {label}-----", *body, f"-----END {label}-----"]
        framed = [
            "\n".join(lines),
            "\r\n".join(lines),
            " ".join(lines),
            json.dumps({"private_key": "\n".join(lines)}),
            json.dumps(["+" + line for line in lines]),
            " +\n".join(f'  "{line}\\n"' for line in lines),
            "\n".join([lines[0], "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", "", *lines[1:]]),
        ]
        for prefix in ("{:6}\t", "{:6}→", "{}:", "certs/a.pem-{}-", "    ", "# ", "+", "-"):
            framed.append("\n".join(prefix.format(number) + line for number, line in enumerate(lines, 8)))
        yield from (Planted("private keys", text, body) for text in framed)
        yield Planted("private keys", "\n".join(lines[:4]) + "\n... [cut]", body[:3])
        yield Planted("private keys", "\n".join(lines[:3])[:-30], [body[0], body[1][:-30]])
        yield Planted("private keys", "tail:\n" + "\n".join(lines[3:]), body[2:])


def planted(seed: int) -> Iterator[Planted]:
    rng = random.Random(seed)
    for group, places, values in (
        ("prefixed tokens", TOKEN_PLACES, tokens),
        ("passwords", PASSWORD_PLACES, passwords),
        ("unprefixed keys", KEY_PLACES, keys),
    ):
        for place in places:
            yield from (Planted(group, place.replace("§", value), [value]) for value in values(rng))
    login = base64.b64encode(f"bob:{draw(rng, 9)}".encode()).decode()
    for place in ("Authorization: Basic §", "_auth=§", '{"auth":"§"}'):
        yield Planted("passwords", place.replace("§", login), [login])
    yield from private_keys(rng)


def _escaping(characters: str) -> Callable[[str], str]:
    return lambda text: escape(text).translate({ord(c): f"\\u{ord(c):04X}" for c in characters})


def escape(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


# How the JSON encoders of several languages write the inside of a string.
ENCODERS: dict[str, Callable[[str], str]] = {
    "javascript": escape,
    "php": lambda text: escape(text).replace("/", "\\/"),
    "go": _escaping("<>&"),
    "gson": _escaping("<>&='"),
    "dotnet": _escaping("<>&+'`"),
}


def nest(text: str, depth: int, encode: Callable[[str], str] = escape) -> str:
    """The text as a JSON string, `depth` documents deep. `encode` writes the innermost one."""
    for level in range(depth):
        text = f'{{"text":"{escape(text) if level else encode(text)}","n":1}}'
    return text


def spelled(secret: str, depth: int, encode: Callable[[str], str]) -> str:
    for level in range(depth):
        secret = escape(secret) if level else encode(secret)
    return secret


def expected_output(case: Planted, depth: int, encode: Callable[[str], str]) -> bytes:
    raw = nest(case.text, depth, encode).encode()
    for secret in case.secrets:
        form = spelled(secret, depth, encode).encode()
        raw = raw.replace(form, b"*" * len(form))
    return raw


FRAMINGS = [(0, "javascript"), *((depth, encoder) for depth in (1, 2, 4) for encoder in ENCODERS)]
