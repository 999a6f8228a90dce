//! The core's one error type. The bindings turn each kind into a Python exception.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's input is wrong, and the message names the cause.
    #[error("{0}")]
    Invalid(String),
    /// Kept apart from `Invalid` so that the bindings can give the column its name.
    #[error("column {column} holds an infinite value")]
    Infinite { column: usize },
    /// For models that cannot take missing values.
    #[error("column {column} holds a missing value")]
    Missing { column: usize },
    #[error("could not start worker threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error("Out of memory: could not allocate another {}.", bytesize(*bytes))]
    OutOfMemory { bytes: usize },
    #[error("cancelled")]
    Cancelled,
}

fn bytesize(bytes: usize) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(3) {
        0 => format!("{bytes} bytes"),
        power => {
            let unit = ["KiB", "MiB", "GiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / f64::from(1 << (10 * power)))
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns `Error::Invalid` with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
