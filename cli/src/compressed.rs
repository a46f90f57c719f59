//! Decompresses an input that its first bytes show to be gzip, zstd, bzip2 or xz.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use compression_codecs::core::util::{PartialBuffer, WriteBuffer};
use compression_codecs::zstd::params::DParameter;
use compression_codecs::{BzDecoder, DecodeV2, GzipDecoder, XzDecoder, ZstdDecoder};
use xsieve::files::Compression;

use crate::input::Reader;

const FIRST_READ: usize = 4 << 10;
const LATER_READS: usize = 32 << 10;
/// A file may ask for a window of 2 GiB, as public dumps that were made with `zstd --long=31` do.
const WINDOW_BITS: u32 = if cfg!(target_pointer_width = "64") { 31 } else { 30 };

pub(crate) fn decompressed(mut reader: Reader) -> io::Result<Reader> {
    let mut head = vec![0; FIRST_READ];
    let mut len = 0;
    // A live pipe may have no more than a short message.
    while len < Compression::HEAD_BYTES && !matches!(head[..len], [.., b'\n'] | [b'{' | b'[', b'}' | b']', ..]) {
        match reader.read(&mut head[len..]) {
            Ok(0) => return Ok(Box::new(Cursor::new(head[..len].to_vec()))),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            count => len += count?,
        }
    }
    head.truncate(len);
    let (way, whole) = (Compression::of(&head), Cursor::new(head).chain(reader));
    let (way, decoder): (_, Box<dyn DecodeV2 + Send>) = match way {
        Some(way @ Compression::Gzip) => (way, Box::new(GzipDecoder::new())),
        Some(way @ Compression::Zstd) => {
            (way, Box::new(ZstdDecoder::new_with_params(&[DParameter::window_log_max(WINDOW_BITS)])))
        }
        Some(way @ Compression::Bzip2) => (way, Box::new(BzDecoder::new())),
        Some(way @ Compression::Xz) => (way, Box::new(XzDecoder::with_memlimit(1 << WINDOW_BITS))),
        _ => return Ok(Box::new(whole)),
    };
    Ok(Box::new(Members { input: BufReader::with_capacity(LATER_READS, whole), way, decoder, state: State::Hungry }))
}

/// Reads all the members that `cat` or a parallel compressor has put in a row, and passes the zeros that pad them to
/// whole blocks.
struct Members<R> {
    input: BufReader<R>,
    way: Compression,
    decoder: Box<dyn DecodeV2 + Send>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The decoder can give nothing without more input.
    Hungry,
    /// It has filled the last buffer, and may hold more.
    Full,
    BetweenMembers,
}

impl<R: Read> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let way = self.way;
        let damaged = |cause: &dyn std::fmt::Display| {
            io::Error::new(ErrorKind::InvalidData, format!("its {way} cannot be decompressed: {cause}"))
        };
        let mut output = WriteBuffer::new_initialized(buffer);
        while output.written_len() == 0 && !output.has_no_spare_space() {
            let input = if self.state == State::Full { self.input.buffer() } else { self.input.fill_buf()? };
            let zeros = input.iter().take_while(|&&byte| byte == 0 && self.state == State::BetweenMembers).count();
            match self.state {
                State::BetweenMembers if input.is_empty() => break,
                State::BetweenMembers if zeros > 0 => self.input.consume(zeros),
                State::BetweenMembers => self.state = self.decoder.reinit().map(|()| State::Hungry)?,
                State::Hungry if input.is_empty() => return Err(damaged(&"it is cut short")),
                State::Hungry | State::Full => {
                    let mut input = PartialBuffer::new(input);
                    let has_ended = self.decoder.decode(&mut input, &mut output).map_err(|error| damaged(&error))?;
                    let count = input.written_len();
                    self.input.consume(count);
                    self.state = match (has_ended, output.has_no_spare_space()) {
                        (true, _) => State::BetweenMembers,
                        (false, true) => State::Full,
                        (false, false) => State::Hungry,
                    };
                }
            }
        }
        Ok(output.written_len())
    }
}

#[cfg(test)]
mod tests {
    use compression_codecs::core::Level;
    use compression_codecs::{BzEncoder, EncodeV2, GzipEncoder, XzEncoder, ZstdEncoder};

    use super::*;

    fn packed(way: Compression, text: &[u8]) -> Vec<u8> {
        let mut encoder: Box<dyn EncodeV2> = match way {
            Compression::Gzip => Box::new(GzipEncoder::new(Level::Fastest.into())),
            Compression::Zstd => Box::new(ZstdEncoder::new(1)),
            Compression::Bzip2 => {
                Box::new(BzEncoder::new(compression_codecs::bzip2::params::Bzip2EncoderParams::from(Level::Fastest), 0))
            }
            _ => Box::new(XzEncoder::new(Level::Fastest)),
        };
        let (mut input, mut room) = (PartialBuffer::new(text), vec![0; text.len() + 1000]);
        let mut output = WriteBuffer::new_initialized(&mut room);
        while !input.unwritten().is_empty() {
            encoder.encode(&mut input, &mut output).unwrap();
        }
        while !encoder.finish(&mut output).unwrap() {}
        output.written().to_vec()
    }

    /// Gives so many bytes at a time.
    struct Trickle(Cursor<Vec<u8>>, u64);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(self.1).read(buffer)
        }
    }

    fn unpacked(file: &[u8], step: u64) -> io::Result<Vec<u8>> {
        let (reader, mut text) = (decompressed(Box::new(Trickle(Cursor::new(file.to_vec()), step)))?, Vec::new());
        BufReader::with_capacity(100, reader).bytes().try_for_each(|byte| byte.map(|byte| text.push(byte)))?;
        Ok(text)
    }

    #[test]
    fn all_members_are_read_and_a_cut_or_junk_is_an_error() {
        let texts =
            [b"{\"a\":1}\n".repeat(100), Vec::new(), (0..3000).flat_map(|n| format!("{n}\n").into_bytes()).collect()];
        for way in [Compression::Gzip, Compression::Zstd, Compression::Bzip2, Compression::Xz] {
            let members = texts.each_ref().map(|text| packed(way, text));
            for step in [1, 5, 1 << 20] {
                assert_eq!(unpacked(&members.concat(), step).unwrap(), texts.concat(), "{way}");
                assert_eq!(
                    unpacked(&[&members.join(&[0; 8][..])[..], &[0; 99]].concat(), step).unwrap(),
                    texts.concat()
                );
                assert!(unpacked(&[&members[0][..], b"junk that follows"].concat(), step).is_err(), "{way}");
            }
            for len in Compression::HEAD_BYTES..members[0].len() {
                let error = unpacked(&members[0][..len], 7).unwrap_err().to_string();
                assert!(error.starts_with(&format!("its {way} cannot")), "{error}");
            }
        }
        for plain in [&b""[..], b"1", b"80\n", b"BZ", b"xmlns='u'"] {
            assert_eq!(unpacked(plain, 1).unwrap(), plain);
        }
    }
}
