package wire

import (
	"iter"
	"strconv"
)

// Type tells which field of a [Value] is set.
type Type uint8

// The types of reply. RESP3's others are folded into these: a double becomes a
// String, a boolean an Int, a set an Array, and a map an Array of alternating
// keys and values in no fixed order.
const (
	Nil Type = iota
	Int
	String
	Array
	Error // an error inside an array; its message is in Text
)

func (t Type) String() string {
	return [...]string{Nil: "nil", Int: "a number", String: "a string", Array: "an array", Error: "an error"}[t]
}

// Value is a reply, in the same form from every driver and protocol.
type Value struct {
	Type  Type
	Int   int64
	Text  string
	Items []Value
}

// Double returns the Value of a RESP3 double.
func Double(f float64) Value {
	return Value{Type: String, Text: strconv.FormatFloat(f, 'g', -1, 64)}
}

// Bool returns the Value of a RESP3 boolean.
func Bool(b bool) Value {
	if b {
		return Value{Type: Int, Int: 1}
	}
	return Value{Type: Int}
}

// IsNil reports whether v is Redis's nil.
func (v Value) IsNil() bool { return v.Type == Nil }

// at returns an array's item i, or nil if there is none.
func (v Value) at(i int) Value {
	if i >= len(v.Items) {
		return Value{}
	}
	return v.Items[i]
}

// Pairs yields the entries of a map-like reply. It takes both layouts that the
// protocols use for one command: [k, v, k, v] and [[k, v], [k, v]].
func (v Value) Pairs() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for i := 0; i < len(v.Items); i++ {
			key, value := v.Items[i], v.at(i+1)
			if key.Type == Array {
				key, value = key.at(0), key.at(1)
			} else {
				i++
			}
			if !yield(key.Text, value) {
				return
			}
		}
	}
}
