//! The 16-bit sigmoid and tanh, which interpolate in one shared table.

/// The sigmoid of `i / 24` in Q0.16, as LiteRT has it. The knots are nudged off the curve to halve the error of
/// interpolation, so no formula gives them.
pub const SIGMOID_KNOTS: [u16; 256] = [
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064, 42688,
    43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464, 50942, 51409,
    51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433,
    57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110,
    61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990, 63090, 63186,
    63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030, 64090, 64148, 64204, 64257, 64308,
    64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900,
    64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208,
    65221, 65234, 65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367,
    65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449,
    65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491,
    65493, 65495, 65497, 65498, 65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513,
    65514, 65515, 65516, 65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530,
    65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
    65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535,
];

/// Sigmoid or tanh from int16 to Q0.15. `q * multiplier / 2^shift` is the input in units of 1/12288.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Logistic {
    pub tanh: bool,
    pub multiplier: i32,
    pub shift: u32,
}

impl Logistic {
    pub(super) fn new(tanh: bool, input_scale: f32) -> Self {
        let exponent = input_scale.log2() + 12.0;
        let exact = (0..=i32::from(tanh)).find(|&power| (exponent - power as f32).abs() < 1e-3);
        if let Some(power) = exact {
            return Self { tanh, multiplier: 3 << power, shift: 0 };
        }
        let (mut multiplier, mut shift) = (f64::from(input_scale) * 12288.0, 0);
        while multiplier <= 32767.0 / 2.0 && shift <= 30 {
            (multiplier, shift) = (2.0 * multiplier, shift + 1);
        }
        Self { tanh, multiplier: multiplier as i32, shift }
    }

    pub fn apply(self, q: i32) -> i32 {
        let x = q.wrapping_mul(self.multiplier).wrapping_add((1u32 << self.shift >> 1) as i32) >> self.shift;
        // tanh(x) = 2 * sigmoid(2 * x) - 1, so it walks the table twice as fast.
        let bits = if self.tanh { 8 } else { 9 };
        let (knot, between) = ((x.unsigned_abs() >> bits) as usize, (x.unsigned_abs() % (1 << bits)) as i32);
        let upper = match SIGMOID_KNOTS.get(knot..knot + 2) {
            Some(&[low, high]) => (i32::from(low) << bits) + between * i32::from(high - low),
            _ if self.tanh => 0xFFFF << 8,
            _ => 0x7FFF << 10,
        };
        match (self.tanh, x >= 0) {
            (true, true) => (upper - (1 << 23) + 128) >> 8,
            (true, false) => ((1 << 23) - upper + 127) >> 8,
            (false, true) => (upper + 512) >> 10,
            (false, false) => ((1 << 25) - upper + 511) >> 10,
        }
    }
}
