use super::*;

const ROUTE: &str = "[[extractor.routes]]\nname = 'a'\nprotocol = 'openai-chat'\nbase_url = 'http://127.0.0.1:1'\nmodel = 'm'\n";
const PRICE: &str = "price = { input = '1', output = '2' }\n";

fn refusal(toml: &str, command: Command) -> String {
    let checked = Config::from_toml(toml).and_then(|config| config.check(command));
    checked.map_or_else(|invalid| invalid.to_string(), |()| "accepted".into())
}

#[test]
fn a_wrong_key_is_named_with_its_fix() {
    for (toml, expected) in [
        ("", "accepted"),
        ("[gateway]\nlisten = 'localhost:1'", "accepted"),
        ("[upstreams]\na = 'http://h'\nb = { url = 'https://h/x', api_key_env = 'K' }", "accepted"),
        ("secret = '…'", "secret: set it to the output of"),
        ("[gateway]\nport = 1", "gateway.port: unknown key; the keys here are listen"),
        ("[gateway]\nlisten = 8787", "gateway.listen: write an IP address and a port"),
        ("[gateway]\nlisten = '0.0.0.0:1'", "gateway.listen: without tenants anyone could connect"),
        ("[continuity]\nbarrier = 2", "continuity.barrier: write a time with its unit"),
        ("[continuity]\nbarrier = '1h'", "continuity.barrier: set it from \"0s\" to \"5m\""),
        ("[continuity]\nmax_tokens = 5", "continuity.max_tokens: set it from 250 to 100000"),
        ("[continuity]\nenabled = 'yes'", "continuity.enabled: write true or false"),
        (
            "[continuity]\nredact = ['a', '(']",
            "continuity.redact[1]: write a regular expression (unclosed",
        ),
        (
            "[continuity]\nredact = ['a*']",
            "continuity.redact[0]: write a regular expression that does not",
        ),
        (
            &format!("{ROUTE}{PRICE}inherit = [{{ model = 'gpt*' }}]"),
            "extractor.routes[0].inherit[0].price: missing",
        ),
        ("[upstreams]\nopenai = 'api.openai.com'", "upstreams.openai: write an http or https URL"),
        ("[upstreams.a]\nurl = 'http://h'\nkey = 'k'", "upstreams.a.key: unknown key"),
        ("[tenants]\nid = 'a'", "tenants: write a list"),
        (
            "[[tenants]]\nid = 'a'\nkey_sha256 = 'k'",
            "tenants[0].key_sha256: write the 64 hexadecimal",
        ),
        (
            "[extractor]\nenabled = true",
            "extractor.routes: extraction is enabled with no route; add",
        ),
        (ROUTE, "extractor.routes[0].price: missing; add price = {"),
        (&format!("{ROUTE}price = {{ input = '1' }}"), "extractor.routes[0].price.output: missing"),
        (
            &format!("{ROUTE}price = {{ input = 0.15, output = '1' }}"),
            "extractor.routes[0].price.input: write USD per million tokens in quotes",
        ),
        (&format!("{ROUTE}{PRICE}{ROUTE}{PRICE}"), "extractor.routes[1].name: an earlier entry"),
        (
            &format!("{ROUTE}{PRICE}").replace("openai-chat", "gpt"),
            "extractor.routes[0].protocol: write one of anthropic, ",
        ),
    ] {
        let refusal = refusal(toml, Command::Up);
        assert!(refusal.starts_with(expected), "{toml:?} gave {refusal:?}");
    }
}

#[test]
fn a_wrong_plan_budget_or_role_is_named_with_its_fix() {
    let key = format!("[[admin.keys]]\nkey_sha256 = '{}'\n", "a".repeat(64));
    for (toml, expected) in [
        ("[billing]\nmarkup_percent = '12.5'\ncharges = 'winner_only'", "accepted"),
        ("[billing]\nmarkup_percent = 12.5", "billing.markup_percent: write"),
        ("[billing]\nmarkup_percent = '-1'", "billing.markup_percent: write"),
        ("[billing]\ncharges = 'all'", "billing.charges: write one of every_leg, winner_only"),
        ("[budget]\ndaily = '0'\nprincipals.ann.monthly = '2.50'", "accepted"),
        ("[budget]\ndaily = 0.5", "budget.daily: write"),
        ("[budget]\ndaily = '$20'", "budget.daily: write the number alone, with no currency sign"),
        ("[budget]\nmonthly = '1,000'", "budget.monthly: write the number with a point"),
        ("[billing]\nmarkup_percent = '10%'", "billing.markup_percent: write the number alone"),
        (
            "[context_windows]\ngpt-4.1 = 1000000",
            "context_windows.gpt-4: a name with a dot in it needs quotes",
        ),
        (
            "[budget]\nprincipals.ann.lee.daily = '1'",
            "budget.principals.ann.lee: unknown key; the keys here are daily, monthly, and a name with a dot",
        ),
        ("[budget]\nprincipals.ann.monthly = '-1'", "budget.principals.ann.monthly: write"),
        ("[budget]\nweekly = '1'", "budget.weekly: unknown key"),
        (&format!("{ROUTE}price = 'listed:openai/m'"), "accepted"),
        (&format!("{ROUTE}price = 'free'"), "extractor.routes[0].price: write a table"),
        (&format!("{key}role = 'tenant'\ntenant = 'acme'"), "accepted"),
        (&format!("{key}role = 'tenant'"), "admin.keys[0].tenant: set it to a tenant's id"),
        (&format!("{key}role = 'finance'\ntenant = 'acme'"), "admin.keys[0].tenant: set it"),
    ] {
        let refusal = refusal(toml, Command::Up);
        assert!(refusal.starts_with(expected), "{toml:?} gave {refusal:?}");
    }
}

#[test]
fn a_tenant_stays_within_the_operators_maxima() {
    let key = format!("key_sha256 = '{}'", "a".repeat(64));
    for (settings, expected) in [
        ("continuity = { max_tokens = 300, barrier = '1s', categories = ['plan'] }", "accepted"),
        (
            "continuity.max_tokens = 8001",
            "tenants[0].continuity.max_tokens: set it from 250 to the operator's",
        ),
        ("continuity.barrier = '3s'", "tenants[0].continuity.barrier: set it to at most"),
        ("continuity.categories = ['decisions']", "tenants[0].continuity.categories: list only"),
        ("extractor.enabled = true", "tenants[0].extractor.enabled: the operator's"),
        ("extractor.routes = ['b']", "tenants[0].extractor.routes: list only"),
        (&format!("keys = [{{ {key} }}]"), "tenants[0].key_sha256: an earlier entry"),
        ("compaction.threshold = 80", "tenants[0].compaction.threshold: set it from 0.01 to 1"),
        ("compaction.permission = 'yes'", "tenants[0].compaction.permission: write one of allow"),
        ("profiles.x.routes = ['b']", "tenants[0].profiles.x.routes: list only"),
        ("profiles.x.timeout = '2h'", "tenants[0].profiles.x.timeout: set it from"),
        ("profiles = { x = {}, X = {} }", "tenants[0].profiles.X: give it a name of its own"),
        ("[profiles.x]", "profiles: a profile belongs to a tenant"),
        ("[[tenants]]\nid = 'b'", "tenants[1].key_sha256: missing"),
        ("[[tenants]]\nid = 'A'", "tenants[1].id: an earlier entry differs from it only in"),
        ("[[tenants]]\nid = 'a '", "tenants[1].id: an earlier entry differs from it only in"),
    ] {
        let toml =
            format!("continuity.categories = ['plan']\n[[tenants]]\nid = 'a'\n{key}\n{settings}");
        let refusal = refusal(&toml, Command::Up);
        assert!(refusal.starts_with(expected), "{settings:?} gave {refusal:?}");
    }
}

#[test]
fn a_chats_terms_are_its_profiles_then_its_tenants_then_the_operators() {
    let tenant = |id: &str| format!("[[tenants]]\nid = '{id}'\nkey_sha256 = '{}'\n", id.repeat(64));
    let toml = [
        "extractor.enabled = true\ncompaction = { routes = ['a'], prompt = 'Ours.' }\n",
        ROUTE,
        PRICE,
        "\n",
        &tenant("a"),
        "compaction = { enabled = true, threshold = 0.7 }\nprofiles.terse.threshold = 0.5\n",
        "profiles.own.prompt = 'Theirs.'\n",
        &tenant("b"),
        "extractor.routes = []\nprofiles.on.enabled = true\n",
    ];
    let config = Config::from_toml(&toml.concat()).unwrap();
    let terms = |tenant: &str, profile| {
        let terms = config.policy(&tenant.parse().unwrap()).compaction.terms(profile)?.clone();
        Some((terms.is_enabled, terms.threshold, terms.prompt?, terms.routes.len()))
    };
    assert_eq!(terms("a", None), Some((true, 0.7, "Ours.".into(), 1)));
    assert_eq!(terms("a", Some("Terse")), Some((true, 0.5, "Ours.".into(), 1)));
    assert_eq!(terms("a", Some("own")), Some((true, 0.7, "Theirs.".into(), 1)));
    assert_eq!(terms("b", None), Some((false, 0.8, "Ours.".into(), 0)));
    assert_eq!(terms("b", Some("terse")), None);
    assert_eq!(config.managed_in_vain().unwrap().0.as_str(), "b");
    assert!(!Config::from_toml("").unwrap().manages());
}

#[test]
fn each_service_of_a_fleet_asks_for_what_it_uses() {
    let extracts =
        format!("nats.url = 'n'\nredis.url = 'r'\nextractor.enabled = true\n{ROUTE}{PRICE}");
    for (toml, command, expected) in [
        ("", Command::Gateway, "secret: a fleet needs it"),
        ("secret = 's'", Command::Gateway, "redis.url: a fleet needs it"),
        ("secret = 's'\nredis.url = 'r'", Command::Gateway, "accepted"),
        ("nats.url = 'n'", Command::Ledger, "ledger.database_url: a fleet needs it"),
        (&extracts, Command::Extractor, "ledger.url: a fleet needs it"),
    ] {
        let refusal = refusal(toml, command);
        assert!(refusal.starts_with(expected), "{toml:?} gave {refusal:?}");
    }
}

#[test]
fn a_syntax_error_names_its_line_and_shows_no_secret() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\nsecret = hunter2").unwrap();
    let message = Config::load(Some(file.path())).unwrap_err().to_string();
    assert!(message.contains("line 2"), "{message}");
    assert!(!message.contains("hunter2"), "{message}");
}

#[test]
fn nothing_appended_to_a_base_url_changes_its_host() {
    for (base, path, expected) in [
        ("http://h:1/api/", "/v1/x?a='b'", "http://h:1/api/v1/x?a='b'"),
        ("http://h", "@other/x", "http://h/@other/x"),
        ("http://h", "//other/x", "http://h//other/x"),
        ("http://h", "?q", "http://h/?q"),
    ] {
        assert_eq!(base.parse::<BaseUrl>().unwrap().join(path).unwrap().to_string(), expected);
    }
}
