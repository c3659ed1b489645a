package record

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/redrally/redrally/internal/kit/errs"
)

// wordKinds names, for each kind that can be indexed, the way that scripts/entry.lua reads it.
var wordKinds = map[kind]string{
	stringKind: "text", bytesKind: "text", timeKind: "time", listKind: "list",
	intKind: "number", uintKind: "number", floatKind: "number", boolKind: "number",
}

// index is an Index that has been checked against the struct.
type index struct {
	name   string
	fields schema
	unique bool
}

func newIndexes(cfg Config, all schema) ([]index, error) {
	var indexes []index
	for i, declared := range cfg.Indexes {
		ix, err := newIndex(declared, all)
		switch {
		case err != nil:
		case ix.unique && cfg.Shards > 1:
			err = errs.Invalidf("%q is Unique, which needs Config.Shards to be 1", ix.name)
		case slices.ContainsFunc(indexes, func(other index) bool { return other.name == ix.name }):
			err = errs.Invalidf("another index has the Name %q", ix.name)
		}
		if err != nil {
			return nil, fmt.Errorf("Config.Indexes[%d]: %w", i, err)
		}
		indexes = append(indexes, ix)
	}
	return indexes, nil
}

func newIndex(declared Index, all schema) (index, error) {
	fields, err := all.only(declared.Fields)
	err = cmp.Or(errs.CheckText("Name", declared.Name, maxName),
		errs.CheckRange("the length of Fields", len(declared.Fields), 1, maxIndexFields), err)
	if err != nil {
		return index{}, err
	}
	if len(fields) < len(declared.Fields) {
		return index{}, errs.Invalidf("Fields names a field twice: %q", declared.Fields)
	}
	lists := 0
	for _, f := range fields {
		if f.kind == jsonKind {
			return index{}, errs.Invalidf("the field %q is a %v, which is stored as JSON and has no order", f.name, f.typ)
		}
		if f.kind == listKind {
			lists++
		}
	}
	return index{name: declared.Name, fields: fields, unique: declared.Unique},
		errs.CheckRange("the number of []string fields", lists, 0, 1)
}

// formatSettings returns what a shard must have stored, a line for each setting.
func formatSettings(shards int, indexes []index) string {
	lines := []string{"format 1", fmt.Sprint("shards ", shards)}
	for _, ix := range indexes {
		words := []string{"index:" + escape(ix.name), "plain"}
		if ix.unique {
			words[1] = "unique"
		}
		for _, f := range ix.fields {
			words = append(words, wordKinds[f.kind]+":"+f.name)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "\n")
}

// interval is the entries from low up to, but without, high.
type interval struct{ low, high string }

func (ix *index) interval(q Query) (interval, error) {
	ranged := q.From != nil || q.To != nil
	if len(q.Equal) > len(ix.fields) || ranged && len(q.Equal) == len(ix.fields) {
		return interval{}, errs.Invalidf("the query has values for more fields than the index %q, which has %q",
			ix.name, ix.fields.names())
	}
	words := []string{escape(ix.name)}
	for i, value := range q.Equal {
		word, err := ix.fields[i].word(value)
		if err != nil {
			return interval{}, fmt.Errorf("Query.Equal[%d]: %w", i, err)
		}
		words = append(words, word)
	}
	prefix := strings.Join(words, " ")

	// '!' follows the space, so it bounds all the entries that begin with some words.
	all := interval{low: prefix + " ", high: prefix + "!"}
	if q.From != nil {
		word, err := ix.fields[len(q.Equal)].word(q.From)
		if err != nil {
			return interval{}, fmt.Errorf("Query.From: %w", err)
		}
		all.low = prefix + " " + word + " "
	}
	if q.To != nil {
		word, err := ix.fields[len(q.Equal)].word(q.To)
		if err != nil {
			return interval{}, fmt.Errorf("Query.To: %w", err)
		}
		all.high = prefix + " " + word + "!"
	}
	return all, nil
}

// after returns what is left of the interval once entry has been reached.
func (i interval) after(entry string, descending bool) interval {
	if descending {
		i.high = min(i.high, entry)
	} else {
		i.low = max(i.low, entry+"\x00")
	}
	return i
}

// word returns a query's value as it stands in an entry.
func (f *field) word(value any) (string, error) {
	v := reflect.ValueOf(value)
	if !v.IsValid() || !f.accepts(kindOf(v.Type())) {
		return "", errs.Invalidf("a value of type %T cannot be compared with the field %q, which is of type %v", value, f.name, f.typ)
	}
	text, err := kindOf(v.Type()).format(v)
	if err = cmp.Or(err, errs.CheckSize("it", text, maxIndexedValue)); err != nil {
		return "", errs.Invalidf("the value for the field %q cannot be in an index: %w", f.name, err)
	}
	if wordKinds[f.kind] == "number" {
		return numberWord(text), nil
	}
	return escape(text), nil
}

// accepts lets a constant such as 5 stand for any type of number, as Go does.
func (f *field) accepts(k kind) bool {
	if f.kind == listKind {
		return k == stringKind
	}
	return k == f.kind || k.isWhole() && (f.kind.isWhole() || f.kind == floatKind)
}
