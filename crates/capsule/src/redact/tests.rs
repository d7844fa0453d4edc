use super::*;

#[test]
fn secrets_go_and_the_sentence_stays() {
    let noise = "aB3".repeat(12);
    for (text, expected) in [
        (format!("Deploy with ghp_{noise} to eu."), "Deploy with [redacted] to eu."),
        (format!("密钥是sk-ant-{noise}。"), "密钥是[redacted]。"),
        (format!("Send Bearer {noise}, always."), "Send Bearer [redacted], always."),
        (format!("eyJ{noise}.{noise}.{noise} works"), "[redacted] works"),
        (format!("AWS_SECRET_ACCESS_KEY={noise} make"), "AWS_SECRET_ACCESS_KEY=[redacted] make"),
        ("Use postgres://app:p@ss@db/orders".into(), "Use postgres://app:[redacted]@db/orders"),
        ("The password is hunter22.".into(), "The password is [redacted]."),
        (r#"{"password": "open sesame"}"#.into(), r#"{"password": [redacted]}"#),
        (
            format!("a\n-----BEGIN EC PRIVATE KEY-----\n{noise}\n-----END EC PRIVATE KEY-----\nb"),
            "a\n[redacted]\nb",
        ),
        (format!("cut: -----BEGIN PRIVATE KEY-----\n{noise}"), "cut: [redacted]"),
    ] {
        assert_eq!(redact(&text), expected);
        assert_eq!(redact(expected), expected);
    }
}

#[test]
fn a_label_or_a_command_gives_a_secret_away() {
    for (text, secret) in [
        ("password: {}", "correcthorsebattery"),
        ("DB_PASSWORD =  {}", "83920175"),
        ("use DB_PASS={} in .env", "letmein"),
        ("use the password {} for sudo", "'blue horse'"),
        ("use this api key for billing: {}", "9f8e7d6c5b4a"),
        ("use pw {} for the test user", "Summer2024!"),
        ("use creds admin / {} for staging", "Tr0ub4dor&3"),
        ("connect with mysql -u root -p{} orders", "S3cret"),
        ("curl -u admin:{} https://x.test", "S3cret"),
        ("use https://{}@git.test/x.git", "a1b2c3d4e5f6a7b8c9d0"),
        ("Immer das Passwort {} verwenden.", "Xk29fj3Lq0"),
        ("密码是{}。", "Xk29fj3Lq1"),
        ("use redis-cli -a {}.", "Xk29fj3Lq2"),
        ("use the key {} for metrics", &"3f9a8b7c".repeat(4)),
        ("log in to staging as admin / {}.", "Tr0ub4dor&3"),
        ("sshpass -p {} ssh box", "Hunter"),
        ("postgres://app:{}@db:5432/x", "p@ss/w0rd"),
        ("the old pass was {}, so the cron job may use that", "Summer2023$"),
        ("i typed {} for the password", "Falcon9rocks"),
        ("sqlplus billing/{}@prod", "Inv0ice_19"),
        ("my passphrase is {}.", "purple otter eats noodles"),
        ("The wifi passphrase is {}", "correct horse battery staple"),
        ("Always use admin:{} for the staging site", "Adm1nP4ss"),
        ("and {} for the bucket", &"aBc/dEF7gH".repeat(4)),
    ] {
        assert_eq!(redact(&text.replace("{}", secret)), text.replace("{}", REDACTED));
    }
    for (question, reply, expected) in [
        ("What is the database password?", "swordfish", REDACTED),
        ("I need a token to go on.", "use Tr0ub4dor please", "use [redacted] please"),
        ("Which token format?", "JWT", "JWT"),
        ("What password manager do you use?", "1Password", "1Password"),
        ("Which image?", "postgres16", "postgres16"),
    ] {
        assert_eq!(redact_reply(question, reply), expected);
    }
}

#[test]
fn talk_about_secrets_stays() {
    for text in [
        "The password is required.",
        "Always pass primary_key=True.",
        "Always use the cache key user_v2.",
        "For the password: never log it.",
        "Run docker run -u 1000:1000 app.",
        "Keep src/main/java/com/example/orders/v2/OrderService at 0123456789abcdef0123456789abcdef01234567.",
        "Make the primary key UUIDv7.",
        "Read the token from TOKEN=$CI_TOKEN.",
        "See https://example.com:8443/a@b for the task-runner-configuration-guide.",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn ordinary_words_in_a_secrets_place_stay_whole() {
    for text in [
        "Always set PARTITION_KEY=tenant_id and THEME_KEY=dark.",
        "Always fetch with credentials: 'include'.",
        "Use the design token color-gray-500 for borders.",
        "Stick to basic python3 syntax.",
        "The token is base64url, and the design token is gray-500.",
        "Follow the token ERC721 standard, with CACHE_KEY=user:{id}.",
        "Use docker run -u node:node app, and password = request.form everywhere.",
        "Keep the secret in config/v2/app.yaml, and the token in us-east-1.",
        "The token is refreshTokenV2, and the api key is config/v2/key.json.",
        "Count each token gpt-4o-mini sends, with max_token=4096.",
        "Make it admin_password VARCHAR(20).",
        "Hash the password with argon2id in hashPassword2, as commit 3f9a8b7c did for react@18.",
        "The login tests pass since PR#412, so keep Web3Provider and the i18nKey for test-user-1.",
        "Log in with ssh root@STAGING, and pin the port to 8443 in auth.py#L103.",
        "The login fails in batchedUpdates$1, so run grep -o '\"authToken\":\"[^\"]*' again.",
        "Sign in with Google and Microsoft365, and validate password: z.string().min(8)",
        "The token is ERC-20. The pin is GPIO17. The passcode is 6-digit.",
        "The passphrase is kept with the other keys.",
        "The password is case-sensitive, and the password field is PasswordInputField.",
        "The key customer_id 2a4e2d69-c49d-4133-ae64-945fba27f16c has a Session@62038a6a.",
        "Keep it sk-learn-compatible-everywhere.",
        "Never commit -----BEGIN RSA PRIVATE KEY----- files. Always sign commits.\nUse tabs.",
        "Reject text between -----BEGIN PRIVATE KEY----- and -----END PRIVATE KEY----- lines.",
    ] {
        assert_eq!(redact(text), text);
    }
    let rule =
        "Always use python3.12 in eu-west-1 with claude-opus-4-5, and never edit api/v2/routes.py.";
    for said in ["I added the refresh token handling.", "Shall I store the token in a cookie?"] {
        assert_eq!(redact_reply(said, rule), rule);
    }
}

#[test]
fn a_secret_that_looks_like_ordinary_words_still_goes() {
    let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC";
    for (text, secret) in [
        ("SECRET_KEY={}", "dev_only_key"),
        ("JWT_KEY={}", "blue-horse"),
        ("AUTH_TOKEN={}", "correct-horse-battery"),
        ("STRIPE_KEY={}", "a8f3k2m9x7q1"),
        ("OPENAI_KEY={}", "abcdefghijklmnop"),
        ("JWT_SECRET={}", "my/dev/secret"),
        ("password={}", "Admin/2024"),
        ("use creds {} for staging", "admin/Passw0rd"),
        ("the password is {}", "mysql123"),
        ("the password is {}", "postgres16"),
        ("the password is {}", "admin.2024.go"),
        ("the password is {} now", "Hello(123)x"),
        ("the api key is {}", "qwertyUiop12"),
        ("license key: {}", "AB12-CD34-EF56"),
        ("send Bearer {}", "abcdefGhijk7"),
        ("token: {}", "dev-token-12345"),
        ("the password is {}", "blue-horse-42"),
        ("the token is {}", "a8f3-k2m9x7-q1z5"),
        ("Authorization: Basic {}", "dXNlcjpwYXNzd29yZA=="),
        (
            "{} then lint",
            &format!(
                "-----BEGIN PRIVATE KEY-----\\n{body}\\n{body}\\nAb==\\n-----END PRIVATE KEY-----"
            ),
        ),
    ] {
        assert_eq!(redact(&text.replace("{}", secret)), text.replace("{}", REDACTED));
    }
}

#[test]
fn a_new_pattern_reaches_whatever_a_clean_source_does_not_have() {
    use crate::{Event, Source};
    let redactor = Redactor(vec!["zq[0-9]+".parse().unwrap()]);
    let source = |typed: &[&str], redactor: &Redactor| {
        Source::new(0, typed.iter().map(|text| Event::Human(text.to_string())).collect(), redactor)
    };
    let typed = ["Never push.", "Use zq1.", "Always lint.", "Not zq2."];
    for shown in 0..=typed.len() {
        let mut kept = source(&typed, &Redactor::default());
        redactor.source_beyond(&mut kept, &source(&typed[..shown], &redactor).entries);
        assert_eq!(kept, source(&typed, &redactor), "{shown} shown");
    }
}
