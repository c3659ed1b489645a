// Package codec turns users' typed values into the text that Redis stores, and back.
package codec

import (
	"fmt"

	"github.com/redrally/redrally/internal/kit/run"
)

// Codec converts values of one type. A pattern exports an interface with the same
// methods, so that its users need not name this package.
type Codec[V any] interface {
	Encode(value V) ([]byte, error)
	// Decode owns data, and may keep it.
	Decode(data []byte) (V, error)
}

// Default passes a string or a []byte through as it is, and uses JSON for every
// other type, including those defined in terms of these two. It refuses to encode a value
// that JSON would alter. Call [Check] first.
func Default[V any]() Codec[V] {
	if c, ok := any(rawBytes{}).(Codec[V]); ok {
		return c
	}
	if c, ok := any(rawString{}).(Codec[V]); ok {
		return c
	}
	return jsonOf[V]{}
}

// Encode returns tag followed by the encoded value, in memory that neither the
// value nor the codec can change. A panic in the codec becomes an error.
func Encode[V any](c Codec[V], tag string, value V) (string, error) {
	var data []byte
	err := run.Call(func() (err error) {
		data, err = c.Encode(value)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("encode %T: %w", value, err)
	}
	return tag + string(data), nil
}

// Decode returns a value that shares no memory with any other. A panic in the
// codec becomes an error, and an error comes with the zero value.
func Decode[V any](c Codec[V], text string) (V, error) {
	var value V
	err := run.Call(func() (err error) {
		value, err = c.Decode([]byte(text))
		return err
	})
	if err != nil {
		var zero V
		return zero, fmt.Errorf("decode %T: %w", zero, err)
	}
	return value, nil
}

type rawBytes struct{}

func (rawBytes) Encode(value []byte) ([]byte, error) { return value, nil }
func (rawBytes) Decode(data []byte) ([]byte, error)  { return data, nil }

type rawString struct{}

func (rawString) Encode(value string) ([]byte, error) { return []byte(value), nil }
func (rawString) Decode(data []byte) (string, error)  { return string(data), nil }
