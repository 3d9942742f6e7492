//! Writes GGUF files of random weights.

/// A type's name and number, the weights and bytes of its block, and where that has its `f16` factors.
pub type Format = (&'static str, u32, usize, usize, &'static [usize]);

pub const F16: Format = ("F16", 1, 1, 2, &[0]);
pub const BLOCKS: [Format; 10] = [
    ("Q4_0", 2, 32, 18, &[0]),
    ("Q4_1", 3, 32, 20, &[0, 2]),
    ("Q5_0", 6, 32, 22, &[0]),
    ("Q5_1", 7, 32, 24, &[0, 2]),
    ("Q8_0", 8, 32, 34, &[0]),
    ("Q2_K", 10, 256, 84, &[80, 82]),
    ("Q3_K", 11, 256, 110, &[108]),
    ("Q4_K", 12, 256, 144, &[0, 2]),
    ("Q5_K", 13, 256, 176, &[0, 2]),
    ("Q6_K", 14, 256, 210, &[208]),
];

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub number: u32,
    pub shape: Vec<usize>,
    pub data: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct File {
    /// Each has the number of its type, and its value.
    pub settings: Vec<(String, u32, Vec<u8>)>,
    pub members: Vec<Member>,
    state: u64,
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

impl File {
    fn set(mut self, key: &str, kind: u32, value: Vec<u8>) -> File {
        self.settings.retain(|setting| setting.0 != key);
        self.settings.push((key.into(), kind, value));
        self
    }

    pub fn count(self, key: &str, value: usize) -> File {
        self.set(key, 4, (value as u32).to_le_bytes().into())
    }

    pub fn float(self, key: &str, value: f32) -> File {
        self.set(key, 6, value.to_le_bytes().into())
    }

    pub fn text(self, key: &str, value: &str) -> File {
        self.set(key, 8, text(value))
    }

    fn byte(&mut self) -> u8 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 56) as u8
    }

    pub fn ones(mut self, name: &str, length: usize) -> File {
        self.members.push(Member {
            name: name.into(),
            number: 0,
            shape: vec![length],
            data: 1f32.to_le_bytes().repeat(length),
        });
        self
    }

    /// No factor exceeds `most`.
    pub fn random(
        mut self,
        name: &str,
        (_, number, length, bytes, factors): Format,
        shape: [usize; 2],
        most: f32,
    ) -> File {
        let mut data = Vec::from_iter((0..shape[0] * shape[1] / length * bytes).map(|_| self.byte()));
        for block in data.chunks_mut(bytes) {
            for &at in factors {
                let factor = half::f16::from_f32(f32::from(self.byte() as i8) / 128.0 * most);
                block[at..at + 2].copy_from_slice(&factor.to_le_bytes());
            }
        }
        self.members.push(Member { name: name.into(), number, shape: shape.into(), data });
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let counts = [self.members.len(), self.settings.len()].map(|count| (count as u64).to_le_bytes());
        let (mut file, mut data) = ([b"GGUF\x03\0\0\0", counts.as_flattened()].concat(), Vec::new());
        for (key, kind, value) in &self.settings {
            file.extend([&text(key), &kind.to_le_bytes()[..], value].concat());
        }
        for member in &self.members {
            data.resize(data.len().next_multiple_of(32), 0);
            file.extend(text(&member.name).into_iter().chain((member.shape.len() as u32).to_le_bytes()));
            file.extend(member.shape.iter().rev().flat_map(|extent| extent.to_le_bytes()));
            file.extend(member.number.to_le_bytes().into_iter().chain(data.len().to_le_bytes()));
            data.extend(&member.data);
        }
        file.resize(file.len().next_multiple_of(32), 0);
        [file, data].concat()
    }
}
