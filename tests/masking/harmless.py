"""Text that looks as if it held a credential and does not."""

_UUID = "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c"
_HASH = "9fceb02d0ae598e95dc970b74767f19372d61af8"

HARMLESS = [
    # Placeholders
    "API_KEY=your-api-key-here", "DB_PASSWORD=changeme", "password: <password>", 'password = "********"',
    "GITHUB_TOKEN=ghp_" + "x" * 36, "sk-ant-" + "your-key-goes-right-here-please", "OPENAI_API_KEY=sk-...",
    "AKIA" + "IOSFODNN7EXAMPLE", "postgres://user:password@localhost/db", "Authorization: Bearer <token>",
    "Authorization: Bearer YOUR_ACCESS_TOKEN", "PASSWORD=", 'password = ""', "PASSWORD=\nUSER=bob2024",
    "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
    "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg...",
    # References
    "DB_PASSWORD=${DB_PASSWORD}", "PASSWORD=$PGPASS", "TOKEN=$(cat token.txt)",
    "password: ${{ secrets.DB_PASS }}", 'password: "{{ vault_db_password }}"',
    "postgres://app:${DB_PASS}@db/app", 'f"postgres://{user}:{pw}@db"', "postgres://%s:%s@db",
    "Authorization: Bearer $TOKEN", "PASSWORD=%DB_PASS%", "PASSWORD_FILE=/run/secrets/db1",
    '"password": "DB_PASSWORD"', "PWD=/home/dev/shop2", "mysql -u root -p shop", 'curl -u "$USER:$PASS" x',
    "docker login --password-stdin", "tool --password --verbose2",
    "GOOGLE_CREDENTIALS=./keys/prod-4f9a1c2e77b0.json",
    # Code
    "password = get_password()", "password = os.environ['DB_PASSWORD']", "password = self.config.password2",
    "connect(password=password)", "connect(password=db_pass1, x=2)", "password: process.env.DB_PASSWORD,",
    "token = base64.b64encode(raw)", "const token = await getAccessToken2();", "password = password2",
    "if password == other2:", "secret = hmacSha256Base64UrlEncoder", 'user_pass = "%s:%s" % (a, b)',
    "PASSWORD = settings.DB_PASSWORD", "PASSWORD=read_secret(1)", '["password", "oauth2client"]',
    'print("Password: ", value1)', 'input("Password: ")', 'x = "PASSWORD=" + value1 + "abcd"',
    'if line.startswith("-----BEGIN RSA PRIVATE KEY-----"):\n    return True', "password = rows[0]",
    "this.OAuth2 = google_auth_library_1.OAuth2Client;", 'key: "password", value: PasswordOAuthFlow.fromJSON(',
    "key: GEMMA_4_26B_A4B_IT_MODEL,", r"/(https?|ftp):\/\/[^:\s]{1,1024}:[^@\s]{1,1024}@/i",
    'ok?"icon--checklist-pass":"icon--checklist-fail"', "x-pw-item:hover{background-color:#f2f2f2}x-pw-item:last",
    "{password:b,rawPassword:x,zipCrypto:O,encryptionStrength:c&&k}", "const envApiKey = getApiKeyFromEnv();",
    "privateKey = bufToB64Url(pair.privateKey.export({", "manager->getKey = xmlSecKeysMngrGetKey;",
    'password = password.encode("latin1")', '    "pwd",\n    "quad2d",\n    "rgb2hsv",\n',
    "NOT_KEY = int32(-0x80000000)",
    "  parseKey,\n  isHttpOrHttpsPrefixed,\n", "re_compile_pattern_for_unicode_input", f"cache-key-{_HASH[:32]}",
    "PASSWORD_MIN_LENGTH=12345678", "SECRET_NAME=prod2024db", f"KEY_ID={_HASH}", "| password | varchar255 |",
    # Types
    "password: str", "password: Optional[str] = None", "password: string;", "password: Option<String>,",
    "password: bytes32", "secret: Uint8Array", "password VARCHAR(255) NOT NULL", '"password": "string"',
    "key: PKCS12PrivateKeyTypes | None", "Credential: _win32typing.PyCredHandle,",
    # Hashes and ids
    "arn:aws:secretsmanager:us-west-2:1:secret:Shop-Ca8JGt", "#define CKA_TOKEN 0x00000001UL",
    f"commit {_HASH}", f"key: {_HASH}", f"cache_key={_HASH}", f'"token": "{_UUID}"',
    f"IDEMPOTENCY_KEY={_UUID}", f"the key is {_HASH}", f"GPG_KEY={_HASH.upper()}",
    '"nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"',
    'password: "$2b$12$R9h/cIPz0gi.URNNX3kh2OPST9/PgBkqquzi.Ss7KIUgO2t0jWMUW"', "task-" + _HASH,
    "PUBLIC_KEY=q8Zk3Lm9Xw2Pv7Rt5Yb1Nc4Hd6Jf0Gs",
    "ssh-keygen: host key is SHA256:q8Zk3Lm9Xw2Pv7Rt5Yb1Nc4Hd6Jf",
    # Prose, logs and data
    "All must pass: `e2e-tests`", "password: `plaintext`", f"restored from key: linux-x64-{_HASH}",
    "the directory identified by `path`", "{password:!0,range:!0,search:!0}",
    "The password is required.", "the password is base64-encoded", "password must be 8-20 characters",
    '"password": "Password"', '"password": "Введите пароль"', '"password": "Too short, try again"',
    "--- PASS: TestLogin2 (0.00s)", "/etc/passwd:root:x:0:0", "Bearer authentication-scheme",
    "Basic functionality2", '{"input_tokens": 123456789, "password": 12345678, "token": null}',
    "max_token=4096", "bypass=true1234", "http://localhost:3000?mail=bob@example.com",
    "ssh://git@example.com:22/r.git", "proxy_pass backend01;", '"next-auth": "^4.24.11"',
    'credentials: "same-origin"', "Cookie: theme=dark; lang=en",
    "reset the password for user1234 on db-prod-01", "arguments to pass to the fortran77 compiler",
    f"the token check came in commit {_HASH}", "пароль хранится в config2.yaml на 203.0.113.7",
    f"включи ветку {_HASH}", "the mnemonic helps when we cannot recall which letter goes with each part of the list",
    "id,name,token_type\n1,bob,Bearer2024\n", "kind: ConfigMap\ndata:\n  host: ZGIuZXhhbXBsZS5jb20=\n",
    "aHR0cHM6Ly9leGFtcGxlLmNvbS9kb2Nz", f"wallet tx hash: 0x{_HASH}{_HASH[:24]}", "http://localhost:3000/@vite/client",
    "Answers start with [mmwd-recall: and a nonce.",
]  # fmt: skip
