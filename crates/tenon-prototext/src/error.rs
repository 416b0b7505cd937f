use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// A place in a text. Both numbers start at 1, and a column is a character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Absent for a field that did not come from text.
    pub position: Option<Position>,
    pub cause: String,
}

impl Error {
    pub fn at(position: Position, cause: impl Into<String>) -> Self {
        Self { position: Some(position), cause: cause.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.position {
            Some(position) => write!(f, "{position}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}
