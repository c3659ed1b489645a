package record

import (
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
)

// The fields that a hash has besides the struct's. scripts/write.lua explains them.
const (
	versionField = "_version"
	deletedField = "_deleted"
	createdField = "_created"
)

// schema is some or all of a struct's stored fields.
type schema []*field

func schemaOf(t reflect.Type) (schema, error) {
	if t.Kind() != reflect.Struct {
		return nil, errs.Invalidf("a record must be a struct, and %v is not", t)
	}
	var s schema
	if err := s.addStruct(t, nil); err != nil {
		return nil, err
	}
	return s, errs.CheckRange("the number of tagged fields in "+t.String(), len(s), 1, maxFields)
}

func (s *schema) addStruct(t reflect.Type, path []int) error {
	for f := range t.Fields() {
		var err error
		name, _, _ := strings.Cut(f.Tag.Get("redis"), ",")
		switch path := slices.Concat(path, f.Index); {
		case name == "-":
		case name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct && kindOf(f.Type) != timeKind:
			err = s.addStruct(f.Type, path)
		case name == "" && (f.IsExported() || f.Anonymous):
			err = errs.Invalidf("the field %s of %v has no name in Redis; tag it `redis:\"name\"`, or `redis:\"-\"` to leave it out",
				f.Name, t)
		case name == "":
		case !f.IsExported():
			err = errs.Invalidf("the field %s of %v is tagged but not exported", f.Name, t)
		default:
			err = s.add(&field{name: name, kind: kindOf(f.Type), typ: f.Type, path: path})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *schema) add(f *field) error {
	switch {
	case f.name == versionField, f.name == deletedField, f.name == createdField:
		return errs.Invalidf("the field name %q is the store's own", f.name)
	case strings.ContainsFunc(f.name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return errs.Invalidf("the field name %q has a space or a control character", f.name)
	case slices.Contains(s.names(), f.name):
		return errs.Invalidf("two fields have the name %q", f.name)
	}
	if f.kind == jsonKind {
		if err := codec.CheckJSON(f.typ); err != nil {
			return errs.Invalidf("the field %q: %w", f.name, err)
		}
	}
	*s = append(*s, f)
	return errs.CheckText("a field's name", f.name, maxName)
}

func (s schema) names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.name
	}
	return names
}

func (s schema) field(name string) (*field, error) {
	for _, f := range s {
		if f.name == name {
			return f, nil
		}
	}
	return nil, errs.Invalidf("there is no field %q; the struct's tags name %q", name, s.names())
}

// only returns the named fields, each once.
func (s schema) only(names []string) (schema, error) {
	some := make(schema, 0, min(len(names), len(s)))
	for _, name := range names {
		f, err := s.field(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(some, f) {
			some = append(some, f)
		}
	}
	return some, nil
}

// appendTexts appends the text of each field of a struct.
func (s schema) appendTexts(texts []string, record reflect.Value) ([]string, error) {
	size := 0
	for _, f := range s {
		text, err := f.kind.format(record.FieldByIndex(f.path))
		if err != nil {
			return nil, errs.Invalidf("the field %q cannot be stored: %w", f.name, err)
		}
		texts, size = append(texts, text), size+len(text)
	}
	if size > maxRecord {
		return nil, errs.Invalidf("the record encodes to %d bytes; the limit is %d", size, maxRecord)
	}
	return texts, nil
}

// decode fills a zero struct from one stored value for each field. Those that are nil stay zero.
func (s schema) decode(record reflect.Value, id string, values []wire.Value) error {
	for i, f := range s {
		if values[i].IsNil() {
			continue
		}
		if err := f.kind.parse(record.FieldByIndex(f.path), values[i].Text); err != nil {
			return errs.Unreadablef("the stored field %q of %q is not a %v: %w", f.name, id, f.typ, err)
		}
	}
	return nil
}
