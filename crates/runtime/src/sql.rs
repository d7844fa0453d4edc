//! Opens SQL databases and brings their tables up to date.

use std::{
    io::ErrorKind,
    path::Path,
    time::{Duration, SystemTime},
};

use sqlx::{
    AnyConnection, Connection, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    sqlite::SqliteError,
};

use crate::private;

pub use sqlx::{AnyPool, Error};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
const POSTGRES_CONNECTIONS: u32 = 10;

pub async fn postgres(url: &str) -> Result<AnyPool, sqlx::Error> {
    // A process that freezes inside a transaction would keep its locks from every other.
    let limits = "SET statement_timeout = '30s'; SET idle_in_transaction_session_timeout = '10s'";
    options(POSTGRES_CONNECTIONS, limits).connect(url).await
}

/// Why PostgreSQL takes no connection now, unless it does or has refused for good.
pub async fn postgres_outage(url: &str) -> Option<sqlx::Error> {
    sqlx::any::install_default_drivers();
    match tokio::time::timeout(ACQUIRE_TIMEOUT, AnyConnection::connect(url)).await {
        Ok(Ok(connection)) => connection.close().await.err(),
        Ok(Err(error)) => Some(error).filter(is_outage),
        Err(_) => Some(sqlx::Error::Io(ErrorKind::TimedOut.into())),
    }
}

/// Whether it may pass by itself. PostgreSQL's classes 08, 3D, 53 and 57 are a lost connection, a
/// database that has yet to be created, a lack of resources, and a server that is starting or
/// stopping.
pub fn is_outage(error: &sqlx::Error) -> bool {
    match behind_migration(error) {
        // rustls reports a certificate that does not hold as invalid data.
        sqlx::Error::Io(error) => !matches!(
            error.kind(),
            ErrorKind::InvalidData | ErrorKind::NotFound | ErrorKind::PermissionDenied
        ),
        sqlx::Error::PoolTimedOut => true,
        sqlx::Error::Database(error) => error.code().is_some_and(|code| {
            ["08", "3D", "53", "57"].iter().any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}

/// Whether PostgreSQL refused the role or its password, which is its class 28.
pub fn is_denied(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|it| it.code()).is_some_and(|code| code.starts_with("28"))
}

/// Whether SQLite says that its file is corrupt (11), or is no database (26).
pub fn is_damaged(error: &sqlx::Error) -> bool {
    let refusal = behind_migration(error).as_database_error();
    let sqlite = refusal.filter(|it| it.try_downcast_ref::<SqliteError>().is_some());
    let code = sqlite.and_then(|it| it.code()?.parse::<u32>().ok());
    code.is_some_and(|code| [11, 26].contains(&(code & 0xff)))
}

/// What stopped a migration, or else `error` itself.
fn behind_migration(error: &sqlx::Error) -> &sqlx::Error {
    let sqlx::Error::Migrate(migration) = error else { return error };
    match &**migration {
        MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => cause,
        _ => error,
    }
}

/// Reads the whole of a SQLite file, and says whether it is sound.
pub async fn is_sound(file: &Path) -> Result<bool, sqlx::Error> {
    let check = sqlx::query_scalar::<_, String>("PRAGMA quick_check(1)");
    match check.fetch_one(&sqlite(file).await?).await {
        Err(error) if is_damaged(&error) => Ok(false),
        verdict => Ok(verdict? == "ok"),
    }
}

/// The embedded deployment's one file. With one connection, the services take turns at it.
pub async fn sqlite(file: &Path) -> Result<AnyPool, sqlx::Error> {
    // SQLite gives the files beside it the same mode. Closing one that it has open would drop its locks.
    if !file.exists() {
        private::file(file)?;
    }
    for ending in ["", "-wal", "-shm"] {
        let mut name = file.as_os_str().to_owned();
        name.push(ending);
        private::restrict(name.as_ref())?;
    }
    let path: String =
        form_urlencoded::byte_serialize(file.as_os_str().as_encoded_bytes()).collect();
    let url = format!("sqlite:{}?mode=rwc", path.replace('+', "%20"));
    options(1, "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON").connect(&url).await
}

/// One more connection to the database of `pool`, for a long read.
pub fn beside(pool: &AnyPool) -> AnyPool {
    AnyPoolOptions::new().max_connections(1).connect_lazy_with((*pool.connect_options()).clone())
}

fn options(connections: u32, on_connect: &'static str) -> AnyPoolOptions {
    sqlx::any::install_default_drivers();
    AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .after_connect(move |connection, _| {
            // The pool would try again until its time is up. The first query names the damage at once.
            let unless_damaged = |error| if is_damaged(&error) { Ok(()) } else { Err(error) };
            Box::pin(async move {
                connection.execute(on_connect).await.map(drop).or_else(unless_damaged)
            })
        })
}

/// Applies the scripts that `owner` has not applied yet. A released script never changes; a new
/// one goes at the end of the list.
pub async fn migrate(
    pool: &AnyPool,
    owner: &'static str,
    scripts: &[&'static str],
) -> Result<(), sqlx::Error> {
    Ok(migrator(owner, scripts).run(pool).await?)
}

pub fn migrator(owner: &'static str, scripts: &[&'static str]) -> Migrator {
    let migrations = (1..).zip(scripts).map(|(version, script)| {
        Migration::new(version, owner.into(), MigrationType::Simple, script.into_sql_str(), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.dangerous_set_table_name(format!("{owner}_migrations"));
    migrator
}

/// Times are stored as milliseconds since 1970, which both databases compare alike.
pub fn now_ms() -> i64 {
    ms(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

pub fn ms(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}
