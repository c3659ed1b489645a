package codec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/redrally/redrally/internal/kit/errs"
)

// Check refuses a type of which [Default] could carry nothing but empty values, such as a
// struct with only unexported fields. The error names the type and matches ErrInvalid.
// A type that has such a field among others passes: Encode refuses the values that use it.
func Check[V any]() error {
	if err := CheckJSON(reflect.TypeFor[V]()); err != nil {
		return errs.Invalidf("%w; use another type, or NewWithCodec", err)
	}
	return nil
}

// CheckJSON is [Check] for a type that is known only at run time.
func CheckJSON(t reflect.Type) error {
	var seen []reflect.Type
	for ; !slices.Contains(seen, t); t = t.Elem() {
		seen = append(seen, t)
		info := inspect(t)
		if info.pointerEncodes && info.decodes {
			return nil
		}
		if reason := whyNotJSON(t); reason != "" {
			return errs.Invalidf("JSON cannot carry a %v: %v %s", seen[0], t, reason)
		}
		if k := t.Kind(); info.decodesJSON || k != reflect.Pointer && k != reflect.Slice && k != reflect.Array && k != reflect.Map {
			break
		}
	}
	return nil
}

func whyNotJSON(t reflect.Type) string {
	switch k := t.Kind(); {
	case inspect(t).opaque:
		return "has only unexported fields"
	case k == reflect.Interface && t.NumMethod() > 0:
		return "is an interface with methods"
	case k == reflect.Map && !isKey(t.Key()):
		return "has keys that are neither text nor whole numbers"
	case k == reflect.Chan, k == reflect.Func, k == reflect.Complex64, k == reflect.Complex128, k == reflect.UnsafePointer:
		return "has no form in JSON"
	}
	return ""
}

func isKey(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return t.Kind() == reflect.String || zero.CanInt() || zero.CanUint() || implements[encoding.TextMarshaler](t)
}

// typeInfo is how encoding/json treats a type.
type typeInfo struct {
	encodes        bool // by a method of its own
	pointerEncodes bool // by a method of its own or of its pointer
	decodes        bool // likewise
	decodesJSON    bool // by UnmarshalJSON, which can restore whatever the default encoding holds
	opaque         bool // a struct whose content is all unexported
	fields         []field
	besideMethods  []field // those that an embedded type's methods, if promoted, know nothing of
}

// field is a struct's own field, or one of a struct that it embeds.
type field struct {
	name      string
	index     []int
	tagged    bool // named by its tag
	quoted    bool // has the option "string"
	ambiguous bool // JSON drops it, since another has the same right to its name
}

var typeInfos sync.Map // from reflect.Type to *typeInfo

func inspect(t reflect.Type) *typeInfo {
	cached, _ := typeInfos.Load(t)
	if info, ok := cached.(*typeInfo); ok {
		return info
	}
	pointer := reflect.PointerTo(t)
	info := &typeInfo{
		encodes:        implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t),
		pointerEncodes: implements[json.Marshaler](pointer) || implements[encoding.TextMarshaler](pointer),
		decodes:        implements[json.Unmarshaler](pointer) || implements[encoding.TextUnmarshaler](pointer),
		decodesJSON:    implements[json.Unmarshaler](pointer),
	}
	if t.Kind() == reflect.Struct {
		all := listFields(t, nil, nil)
		info.fields = visible(all)
		info.besideMethods = slices.DeleteFunc(slices.Clone(info.fields), func(f field) bool { return !besideMethods(t, f.index) })
		info.opaque = len(all) == 0 && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
			return !f.IsExported() && f.Name != "_" && f.Type.Size() > 0
		})
	}
	typeInfos.Store(t, info)
	return info
}

func implements[I any](t reflect.Type) bool { return t.Implements(reflect.TypeFor[I]()) }

// besideMethods reports whether the field at index in t lies beside an embedded type that
// encodes or decodes itself.
func besideMethods(t reflect.Type, index []int) bool {
	for _, i := range index {
		for f := range t.Fields() {
			if f.Anonymous && f.Index[0] != i && (hasMethods(f.Type) || hasMethods(reflect.PointerTo(f.Type))) {
				return true
			}
		}
		if t = t.Field(i).Type; t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	return false
}

func hasMethods(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t) || implements[json.Unmarshaler](t)
}

// listFields returns the fields that JSON considers of t, which lies at index in the
// structs that embed it, outer.
func listFields(t reflect.Type, index []int, outer []reflect.Type) []field {
	if slices.Contains(outer, t) {
		return nil
	}
	var fields []field
	for f := range t.Fields() {
		tag, at, inner := f.Tag.Get("json"), slices.Concat(index, f.Index), f.Type
		name, options, _ := strings.Cut(tag, ",")
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch embedded := f.Anonymous && inner.Kind() == reflect.Struct; {
		case tag == "-", !f.IsExported() && !embedded:
		case embedded && name == "":
			fields = append(fields, listFields(inner, at, append(outer, t))...)
		default:
			quoted := slices.Contains(strings.Split(options, ","), "string")
			fields = append(fields, field{name: cmp.Or(name, f.Name), index: at, tagged: name != "", quoted: quoted})
		}
	}
	return fields
}

// visible leaves out the fields that another hides, by being less deep or else by its tag.
func visible(all []field) []field {
	var fields []field
	for _, f := range all {
		hidden := false
		for _, other := range all {
			if other.name == f.name && !slices.Equal(other.index, f.index) {
				sameDepth := len(other.index) == len(f.index)
				hidden = hidden || len(other.index) < len(f.index) || sameDepth && other.tagged && !f.tagged
				f.ambiguous = f.ambiguous || sameDepth && other.tagged == f.tagged
			}
		}
		if !hidden {
			fields = append(fields, f)
		}
	}
	return fields
}
