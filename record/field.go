package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
)

// timeLayout has a fixed width, so that times in UTC sort as text.
const timeLayout = "2006-01-02T15:04:05.000000000Z"

// kind is how a Go type is written in a hash.
type kind uint8

const (
	jsonKind kind = iota
	stringKind
	bytesKind
	intKind
	uintKind
	floatKind
	boolKind
	timeKind
	listKind
)

func kindOf(t reflect.Type) kind {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return stringKind
	case t.Kind() == reflect.Bool:
		return boolKind
	case zero.CanInt():
		return intKind
	case zero.CanUint():
		return uintKind
	case zero.CanFloat():
		return floatKind
	case t == reflect.TypeFor[time.Time]():
		return timeKind
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return bytesKind
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String:
		return listKind
	default:
		return jsonKind
	}
}

func (k kind) isWhole() bool { return k == intKind || k == uintKind }

// format returns the text that stands for v in a hash.
func (k kind) format(v reflect.Value) (string, error) {
	switch k {
	case stringKind:
		return v.String(), nil
	case bytesKind:
		return string(v.Bytes()), nil
	case intKind:
		return strconv.FormatInt(v.Int(), 10), nil
	case uintKind:
		return strconv.FormatUint(v.Uint(), 10), nil
	case floatKind:
		if math.IsNaN(v.Float()) {
			return "", errors.New("it is NaN")
		}
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), nil
	case boolKind:
		return lua.Flag(v.Bool()), nil
	case timeKind:
		t, _ := reflect.TypeAssert[time.Time](v)
		if t = t.UTC(); t.Year() < 0 || t.Year() > 9999 {
			return "", fmt.Errorf("its year is %d, and must be from 0 to 9999", t.Year())
		}
		return t.Format(timeLayout), nil
	case listKind:
		list := make([]string, v.Len())
		for i := range list {
			list[i] = v.Index(i).String()
		}
		return codec.Encode(codec.Default[[]string](), "", list)
	default:
		return codec.EncodeJSON(v)
	}
}

// parse undoes format, into a v that is zero. An empty []byte or []string stays nil.
func (k kind) parse(v reflect.Value, text string) error {
	switch k {
	case stringKind:
		v.SetString(text)
		return nil
	case bytesKind:
		v.SetBytes(append([]byte(nil), text...))
		return nil
	case intKind:
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err
	case uintKind:
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return err
	case floatKind:
		f, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(f)
		return err
	case boolKind:
		b, err := strconv.ParseBool(text)
		v.SetBool(b)
		return err
	case timeKind:
		t, _ := reflect.TypeAssert[*time.Time](v.Addr())
		return t.UnmarshalText([]byte(text))
	case listKind:
		var list []string
		err := json.Unmarshal([]byte(text), &list)
		v.Grow(len(list))
		v.SetLen(len(list))
		for i, element := range list {
			v.Index(i).SetString(element)
		}
		return err
	default:
		return run.Call(func() error { return json.Unmarshal([]byte(text), v.Addr().Interface()) })
	}
}

// field is one tagged field of the struct.
type field struct {
	name string
	kind kind
	typ  reflect.Type
	path []int // for FieldByIndex
}

// limits returns the range of a whole number's type, as far as an int64 reaches.
func (f *field) limits() (least, greatest int64) {
	unused := 64 - f.typ.Bits()
	if f.kind == uintKind {
		return 0, math.MaxInt64 >> max(unused-1, 0)
	}
	return math.MinInt64 >> unused, math.MaxInt64 >> unused
}
