package codec

import (
	"strconv"
	"strings"

	"github.com/redrally/redrally/internal/kit/errs"
)

// FieldWriter packs values into one string, each as "<length>:<bytes>". Unlike JSON
// that keeps any bytes as they are, and a script can read it in a few lines. The zero
// value is empty and ready for use.
type FieldWriter struct {
	record strings.Builder
}

// Text adds a field.
func (w *FieldWriter) Text(text string) {
	length := strconv.Itoa(len(text))
	w.record.Grow(len(length) + 1 + len(text))
	w.record.WriteString(length)
	w.record.WriteByte(':')
	w.record.WriteString(text)
}

// Int adds a field that holds a decimal number.
func (w *FieldWriter) Int(n int64) { w.Text(strconv.FormatInt(n, 10)) }

// Float adds a field that reads back as exactly f.
func (w *FieldWriter) Float(f float64) { w.Text(strconv.FormatFloat(f, 'g', -1, 64)) }

// String returns the record.
func (w *FieldWriter) String() string { return w.record.String() }

var errMalformed = errs.Unreadablef("a stored record is malformed")

// FieldReader takes a record apart without copying it. Once a field is missing or
// malformed it returns zero values, so one look at Err after the last field is enough.
type FieldReader struct {
	rest string
	err  error
}

// NewFieldReader returns a FieldReader at the record's first field.
func NewFieldReader(record string) *FieldReader { return &FieldReader{rest: record} }

// Text returns the next field.
func (r *FieldReader) Text() string {
	digits, rest, found := strings.Cut(r.rest, ":")
	length, err := strconv.Atoi(digits)
	if r.err != nil || !found || err != nil || length < 0 || length > len(rest) {
		r.err = errMalformed
		return ""
	}
	r.rest = rest[length:]
	return rest[:length]
}

// Int returns the next field as a whole number.
func (r *FieldReader) Int() int64 {
	n, err := strconv.ParseInt(r.Text(), 10, 64)
	if err != nil {
		r.err = errMalformed
		return 0
	}
	return n
}

// Count is Int for the length of a list that follows. It refuses one that the rest of
// the record could not hold, so the result is safe to allocate by.
func (r *FieldReader) Count() int {
	n := r.Int()
	if n < 0 || n > int64(len(r.rest)) {
		r.err = errMalformed
		return 0
	}
	return int(n)
}

// Float returns the next field as a number.
func (r *FieldReader) Float() float64 {
	f, err := strconv.ParseFloat(r.Text(), 64)
	if err != nil {
		r.err = errMalformed
		return 0
	}
	return f
}

// Err reports whether every field so far could be read. If not, it matches ErrUnreadable.
func (r *FieldReader) Err() error { return r.err }
