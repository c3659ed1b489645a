package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/redrally/redrally/internal/kit/run"
)

type jsonOf[V any] struct{}

// Encode passes a pointer so that it finds the same methods as Decode does.
func (jsonOf[V]) Encode(value V) ([]byte, error) {
	data, err := json.Marshal(&value)
	if err != nil {
		return nil, err
	}
	return data, checkValue(reflect.ValueOf(&value).Elem(), false)
}

func (jsonOf[V]) Decode(data []byte) (V, error) {
	var value V
	err := json.Unmarshal(data, &value)
	return value, err
}

// EncodeJSON is [Encode] as JSON, for an addressable value whose type is known only at run time.
func EncodeJSON(v reflect.Value) (string, error) {
	var data []byte
	err := run.Call(func() (err error) {
		if data, err = json.Marshal(v.Addr().Interface()); err != nil {
			return err
		}
		return checkValue(v, false)
	})
	return string(data), err
}

// checkValue refuses what json.Marshal has accepted but json.Unmarshal would not restore.
// It trusts a type that encodes or decodes itself, and otherwise visits what Marshal did,
// so it meets no cycle. inAny says that v lies in an interface, from which it comes back as
// JSON's own types: maps, slices, strings and float64s.
func checkValue(v reflect.Value, inAny bool) error {
	kind := v.Kind()
	switch {
	case (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil():
		return nil
	case kind == reflect.Pointer:
		return checkValue(v.Elem(), inAny)
	case kind == reflect.Interface && v.NumMethod() > 0 && !inAny:
		return fmt.Errorf("JSON cannot restore the %v in the interface %v", v.Elem().Type(), v.Type())
	case kind == reflect.Interface:
		return checkValue(v.Elem(), true)
	}

	info := inspect(v.Type())
	encodesItself := info.encodes || info.pointerEncodes && v.CanAddr()
	if encodesItself || info.decodesJSON && !inAny {
		if err := checkBesideMethods(v, info.besideMethods, inAny); err != nil {
			return err
		}
	}
	switch {
	case info.opaque && (!encodesItself || !info.decodes && !inAny) && !v.IsZero():
		return fmt.Errorf("JSON would drop the content of a %v, which has only unexported fields", v.Type())
	case v.Type() == reflect.TypeFor[time.Time]():
		return checkTime(v)
	case inAny && (encodesItself || v.Type() == reflect.TypeFor[json.Number]()):
		return checkNumbersIn(v)
	case encodesItself, info.decodesJSON && !inAny:
		return nil
	case kind == reflect.String:
		return checkText(v.String())
	case kind == reflect.Struct:
		return checkFields(v, info.fields, inAny)
	case kind == reflect.Map:
		return checkEntries(v, inAny)
	case kind == reflect.Slice, kind == reflect.Array:
		return checkElements(v, inAny)
	case inAny && v.CanInt() && (v.Int() > maxExact || v.Int() < -maxExact):
		return checkNumber(strconv.FormatInt(v.Int(), 10))
	case inAny && v.CanUint() && v.Uint() > maxExact:
		return checkNumber(strconv.FormatUint(v.Uint(), 10))
	}
	return nil
}

// maxExact is the whole number up to which a float64 holds them all.
const maxExact = 1 << 53

func checkFields(v reflect.Value, fields []field, inAny bool) error {
	for _, f := range fields {
		value, err := v.FieldByIndexErr(f.index)
		switch {
		case err != nil: // in an embedded struct whose pointer is nil
		case !f.ambiguous:
			if err := checkValue(value, inAny && !f.quoted); err != nil {
				return fmt.Errorf("field %s: %w", f.name, err)
			}
		case !value.IsZero():
			return fmt.Errorf("JSON would drop the field %s, because %v has two of that name", f.name, v.Type())
		}
	}
	return nil
}

// checkBesideMethods refuses a struct that loses fields to the JSON methods of a type that
// it embeds. Reflection does not tell a promoted method from the struct's own, so this tries
// the value and sees what comes back.
func checkBesideMethods(v reflect.Value, fields []field, inAny bool) error {
	if !slices.ContainsFunc(fields, func(f field) bool { return f.hasContent(v) }) || !v.CanInterface() {
		return nil
	}
	data, err := marshal(v)
	if err != nil {
		return err
	}
	back := reflect.New(v.Type())
	// A method that is promoted from a nil pointer panics.
	if err := run.Call(func() error { return json.Unmarshal(data, back.Interface()) }); err != nil && inAny {
		return nil // it needs no decoder there, and its encoding may be its own
	}
	for _, f := range fields {
		if f.hasContent(v) && !f.hasContent(back.Elem()) {
			return fmt.Errorf("JSON would drop the field %s, because %v embeds a type with JSON methods of its own; "+
				"make that a named field", f.name, v.Type())
		}
	}
	return nil
}

func (f field) hasContent(in reflect.Value) bool {
	v, err := in.FieldByIndexErr(f.index)
	if k := v.Kind(); k == reflect.Slice || k == reflect.Map {
		return v.Len() > 0
	}
	return err == nil && !v.IsZero()
}

// marshal encodes v by the methods that it would have as part of the whole value.
func marshal(v reflect.Value) ([]byte, error) {
	if v.CanAddr() {
		v = v.Addr()
	}
	return json.Marshal(v.Interface())
}

func checkEntries(v reflect.Value, inAny bool) error {
	for key, value := range v.Seq2() {
		if key.Kind() == reflect.String {
			if err := checkText(key.String()); err != nil {
				return fmt.Errorf("a map's key: %w", err)
			}
		}
		if err := checkValue(value, inAny); err != nil {
			return err
		}
	}
	return nil
}

func checkElements(v reflect.Value, inAny bool) error {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		return nil
	}
	for i := range v.Len() {
		if err := checkValue(v.Index(i), inAny); err != nil {
			return err
		}
	}
	return nil
}

// checkText keeps the text out of its error, since it may be a secret.
func checkText(text string) error {
	if !utf8.ValidString(text) {
		return fmt.Errorf("JSON would alter a string of %d bytes that is not valid UTF-8; use a []byte", len(text))
	}
	return nil
}

// checkTime refuses the local mean times that zones had before about 1900. JSON drops the
// seconds of their offsets, which moves the instant.
func checkTime(v reflect.Value) error {
	t, _ := reflect.TypeAssert[time.Time](v)
	if _, offset := t.Zone(); offset%60 != 0 {
		return fmt.Errorf("JSON would move the time %v, whose zone is not whole minutes from UTC; use Time.UTC", t)
	}
	return nil
}

// checkNumbersIn is for a value whose numbers only its encoding shows, such as a *big.Int.
func checkNumbersIn(v reflect.Value) error {
	data, err := marshal(v)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for err == nil && decoder.InputOffset() < int64(len(data)) {
		var token json.Token
		token, err = decoder.Token()
		if number, ok := token.(json.Number); ok {
			err = checkNumber(number.String())
		}
	}
	return err
}

func checkNumber(text string) error {
	if n, whole := new(big.Int).SetString(text, 10); whole {
		if _, accuracy := n.Float64(); accuracy != big.Exact {
			return fmt.Errorf("JSON would round the number %s in an interface to a float64; use a typed field or a string", text)
		}
	}
	return nil
}
