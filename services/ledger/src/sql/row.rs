//! Reads a row into a serde type, without copying its cells.

use serde::{
    Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, IntoDeserializer, Visitor, value::MapDeserializer},
    forward_to_deserialize_any,
};
use serde_json::Error;
use sqlx::{
    Column, Row, ValueRef,
    any::{AnyRow, AnyTypeInfoKind},
};

/// Every column is text or an integer. Empty text reads as `None` where that may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cell<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
}

/// Writes `None` as empty text, for a column that may not be null.
pub(crate) fn or_blank<T: Serialize, S: Serializer>(
    value: &Option<T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => value.serialize(serializer),
        None => serializer.serialize_str(""),
    }
}

pub(super) fn read<T: DeserializeOwned>(row: &AnyRow) -> Result<T, Error> {
    let cells = row.columns().iter().map(|column| (column.name(), Cell::of(row, column.ordinal())));
    T::deserialize(MapDeserializer::new(cells))
}

impl<'a> Cell<'a> {
    pub fn of(row: &'a AnyRow, index: usize) -> Self {
        let cell = match row.try_get_raw(index).map(|it| (it.is_null(), it.type_info().kind())) {
            Ok((false, AnyTypeInfoKind::Text)) => row.try_get_unchecked(index).map(Self::Text),
            Ok((false, _)) => row.try_get_unchecked(index).map(Self::Integer),
            _ => return Self::Null,
        };
        cell.unwrap_or(Self::Null)
    }
}

impl<'a> IntoDeserializer<'a, Error> for Cell<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Cell<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Null | Self::Text("") => visitor.visit_unit(),
            Self::Integer(number) => visitor.visit_i64(number),
            Self::Text(text) => visitor.visit_borrowed_str(text),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Null | Self::Text("") => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Text(text) => visitor.visit_borrowed_str(text),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self {
            Self::Text(text) => visitor.visit_enum(text.into_deserializer()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_i64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Text(text) => text.parse().map_or(self, Self::Integer).deserialize_any(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_u32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_i64(visitor)
    }

    fn deserialize_u16<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_i64(visitor)
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 u8 u64 f32 f64 char str bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}
