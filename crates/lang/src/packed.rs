//! A list that a built-in ISA unpacks only when it is first used.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// It dereferences to a vector, and serialises as one.
#[derive(Clone, Debug)]
pub struct Packed<T> {
    packed: &'static [u8],
    unpacked: OnceLock<Vec<T>>,
}

impl<T: Serialize + DeserializeOwned> Packed<T> {
    /// The list as bytes, for embedding in a binary.
    pub fn pack(&self) -> Vec<u8> {
        if self.is_empty() {
            Vec::new()
        } else {
            postcard::to_stdvec(self).expect("the items are plain data")
        }
    }
}

impl<T> Packed<T> {
    /// Wraps what [`Packed::pack`] gave in the same build, without unpacking it.
    pub fn from_packed(packed: &'static [u8]) -> Self {
        Packed {
            packed,
            unpacked: OnceLock::new(),
        }
    }

    /// True if there is no item. Asking unpacks nothing.
    pub fn is_empty(&self) -> bool {
        self.unpacked
            .get()
            .map_or(self.packed.is_empty(), Vec::is_empty)
    }
}

impl<T: DeserializeOwned> Deref for Packed<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        self.unpacked.get_or_init(|| match self.packed {
            [] => Vec::new(),
            packed => postcard::from_bytes(packed).expect("`pack` wrote this with the same types"),
        })
    }
}

impl<T: DeserializeOwned> DerefMut for Packed<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        let _unpacked: &Vec<T> = self;
        self.unpacked.get_mut().expect("it has just been unpacked")
    }
}

impl<'a, T: DeserializeOwned> IntoIterator for &'a Packed<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> Default for Packed<T> {
    fn default() -> Self {
        Packed::from_packed(&[])
    }
}

impl<T> From<Vec<T>> for Packed<T> {
    fn from(items: Vec<T>) -> Self {
        Packed {
            packed: &[],
            unpacked: items.into(),
        }
    }
}

impl<T: DeserializeOwned + PartialEq> PartialEq for Packed<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Serialize + DeserializeOwned> Serialize for Packed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::serialize(self, serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Packed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Packed::from)
    }
}
