package idgen

import (
	"database/sql/driver"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"

	"github.com/redrally/redrally/idgen/internal/uuid7"
	"github.com/redrally/redrally/internal/kit/errs"
)

// UUID is a UUID of any version. It converts to and from other packages' types
// that are 16 bytes too, is canonical text in JSON, and is a uuid in PostgreSQL.
//
// A version 7 UUID tells when it was made. It is not a secret.
type UUID [16]byte

// NewUUIDv7 returns a time-ordered UUID as RFC 9562 defines it: 48 bits of Unix
// milliseconds, a 16-bit counter with a random start, and 58 bits from a
// cryptographic generator that [crypto/rand] seeds.
//
// Each is greater than all that the process made before it, as bytes and as text.
// While the clock is behind an earlier reading, the UUIDs keep that earlier time.
func NewUUIDv7() UUID { return uuid7.New() }

// ParseUUID reads a UUID of any version: 32 hexadecimal digits in either case, with
// all four dashes or none, and either bare, in braces or after "urn:uuid:". Anything
// else is an error that matches [redrally.ErrInvalid].
func ParseUUID(s string) (UUID, error) {
	digits := make([]byte, 0, 32)
	switch t := unwrapUUID(s); {
	case len(t) == cap(digits):
		digits = append(digits, t...)
	case len(t) == uuid7.TextLen && t[8] == '-' && t[13] == '-' && t[18] == '-' && t[23] == '-':
		for _, group := range [...]string{t[:8], t[9:13], t[14:18], t[19:23], t[24:]} {
			digits = append(digits, group...)
		}
	}
	var u UUID
	if n, err := hex.Decode(u[:], digits); err != nil || n != len(u) {
		return UUID{}, errs.Invalidf("idgen: %s is not a UUID: want 32 hexadecimal digits, whole or as 8-4-4-4-12", quote(s))
	}
	return u, nil
}

func unwrapUUID(s string) string {
	const urn = "urn:uuid:"
	switch {
	case len(s) > len(urn) && strings.EqualFold(s[:len(urn)], urn):
		return s[len(urn):]
	case strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}"):
		return s[1 : len(s)-1]
	}
	return s
}

// Time returns the millisecond in which a version 7 UUID was made, in UTC. For any
// other UUID it returns the zero Time.
func (u UUID) Time() time.Time {
	if version, variant := u[6]>>4, u[8]>>6; version != 7 || variant != 0b10 {
		return time.Time{}
	}
	return time.UnixMilli(int64(binary.BigEndian.Uint64(u[:]) >> 16)).UTC()
}

// String returns the canonical text: lower case, with dashes.
func (u UUID) String() string { return uuid7.String(u) }

// AppendText implements [encoding.TextAppender].
func (u UUID) AppendText(text []byte) ([]byte, error) { return uuid7.Append(text, u), nil }

// MarshalText implements [encoding.TextMarshaler].
func (u UUID) MarshalText() ([]byte, error) { return u.AppendText(make([]byte, 0, uuid7.TextLen)) }

// UnmarshalText reads what [ParseUUID] does.
func (u *UUID) UnmarshalText(text []byte) error { return u.parse(string(text)) }

// Value implements [driver.Valuer] with the canonical text.
func (u UUID) Value() (driver.Value, error) { return u.String(), nil }

// Scan implements [database/sql.Scanner] for uuid, text and 16-byte binary columns.
// For one that may be NULL, scan into a pointer or a [database/sql.Null].
func (u *UUID) Scan(src any) error {
	switch src := src.(type) {
	case string:
		return u.parse(src)
	case []byte:
		if len(src) != len(u) {
			return u.parse(string(src))
		}
		*u = UUID(src)
		return nil
	case nil:
		return errs.Invalidf("idgen: cannot scan NULL into a UUID; use sql.Null[idgen.UUID]")
	}
	return errs.Invalidf("idgen: cannot scan a %T into a UUID", src)
}

// parse leaves the UUID as it is if the text is malformed.
func (u *UUID) parse(text string) error {
	parsed, err := ParseUUID(text)
	if err == nil {
		*u = parsed
	}
	return err
}
