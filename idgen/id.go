package idgen

import (
	"database/sql/driver"
	"encoding/json"
	"strconv"

	"github.com/redrally/redrally/internal/kit/errs"
)

// ID is a Snowflake: a time, a node number and a sequence number in one integer,
// which [Layout.Decode] takes apart. It is decimal as text, a string in JSON,
// where a number would be rounded by JavaScript, and a bigint in SQL.
//
// An ID can be guessed and dated. It is not a secret; see [Mask].
type ID int64

// ParseID reads an ID's decimal text. So that each ID has one spelling, a sign,
// a space or a leading zero is an error, which matches [redrally.ErrInvalid].
func ParseID(s string) (ID, error) {
	const maxDigits = 19
	if len(s) <= maxDigits {
		n, err := strconv.ParseUint(s, 10, 63)
		if err == nil && (s[0] != '0' || len(s) == 1) {
			return ID(n), nil
		}
	}
	return 0, errs.Invalidf("idgen: %s is not an ID: want a number below 2^63, in digits alone with no leading zero", quote(s))
}

// String returns the ID in decimal.
func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// AppendText implements [encoding.TextAppender].
func (id ID) AppendText(text []byte) ([]byte, error) {
	return strconv.AppendInt(text, int64(id), 10), nil
}

// MarshalText implements [encoding.TextMarshaler], which makes an ID a JSON string.
func (id ID) MarshalText() ([]byte, error) { return id.AppendText(nil) }

// UnmarshalText reads what [ParseID] does.
func (id *ID) UnmarshalText(text []byte) error { return id.parse(string(text)) }

// UnmarshalJSON reads a string or a number, exactly. Null leaves the ID as it is.
func (id *ID) UnmarshalJSON(data []byte) error {
	text := string(data)
	if text == "null" {
		return nil
	}
	if len(data) > 0 && data[0] == '"' {
		if err := json.Unmarshal(data, &text); err != nil {
			return errs.Invalidf("idgen: %s is not an ID: %w", quote(string(data)), err)
		}
	}
	return id.parse(text)
}

// Value implements [driver.Valuer] with an int64.
func (id ID) Value() (driver.Value, error) { return int64(id), nil }

// Scan implements [database/sql.Scanner] for integer and text columns. For one that
// may be NULL, scan into a pointer or a [database/sql.Null].
func (id *ID) Scan(src any) error {
	switch src := src.(type) {
	case int64:
		if src < 0 {
			return errs.Invalidf("idgen: %d is not an ID: it is negative", src)
		}
		*id = ID(src)
		return nil
	case string:
		return id.parse(src)
	case []byte:
		return id.parse(string(src))
	case nil:
		return errs.Invalidf("idgen: cannot scan NULL into an ID; use sql.Null[idgen.ID]")
	}
	return errs.Invalidf("idgen: cannot scan a %T into an ID", src)
}

// parse leaves the ID as it is if the text is malformed.
func (id *ID) parse(text string) error {
	parsed, err := ParseID(text)
	if err == nil {
		*id = parsed
	}
	return err
}
