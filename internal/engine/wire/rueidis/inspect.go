package rueidis

import (
	"reflect"

	"github.com/redis/rueidis"

	"github.com/redrally/redrally/internal/kit/errs"
)

// maxDepth reaches the options of a client inside a few wrappers.
const maxDepth = 6

var (
	clientType = reflect.TypeFor[rueidis.Client]()
	optionType = reflect.TypeFor[*rueidis.ClientOption]()
)

// settings names, for each of rueidis's kinds of client, the private fields that reveal its
// options: each leads to the option that sets it, or to "" if it holds them all.
type settings map[string]map[string]string

var rueidisSettings = settings{
	"singleClient":   {"hasLftm": "ConnLifetime"},
	"standalone":     {"opt": "", "enableRedirect": "EnableRedirect"},
	"clusterClient":  {"opt": ""},
	"sentinelClient": {"mOpt": ""},
}

// inspect refuses a client that would re-send writes or read from replicas. rueidis has no
// accessor for its options, so they are read by reflection. A version that has moved them is
// refused too, since it could have any.
func inspect(client rueidis.Client) error {
	v := reflect.ValueOf(client)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return errs.Invalidf("the Redis client is nil")
	}
	return rueidisSettings.check(v, maxDepth)
}

// check looks at v, or at the clients that it wraps. The client is already running, so only
// fields that never change may be read.
func (s settings) check(v reflect.Value, depth int) error {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Struct || depth == 0 {
		return nil
	}
	if v.Type().PkgPath() == clientType.PkgPath() {
		return s.checkOwn(v)
	}
	for field, value := range v.Fields() {
		if field.Type.Implements(clientType) {
			if err := s.check(value, depth-1); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOwn looks at one of rueidis's own clients.
func (s settings) checkOwn(client reflect.Value) error {
	unknown := errs.Invalidf("cannot read the options of this rueidis version's %s, so it might send a write twice; "+
		"use the version in redrally's go.mod, or upgrade redrally", client.Type().Name())
	fields, known := s[client.Type().Name()]
	if !known {
		return unknown
	}
	for name, option := range fields {
		var err error
		switch field := client.FieldByName(name); {
		case !field.IsValid():
			err = unknown
		case option != "":
			err = checkOption(option, field)
		case field.Type() != optionType || field.IsNil():
			err = unknown
		default:
			err = checkOptions(field.Elem(), unknown)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkOptions(options reflect.Value, unknown error) error {
	for _, option := range []string{"ConnLifetime", "SendToReplicas", "ReplicaOnly"} {
		field := options.FieldByName(option)
		if !field.IsValid() {
			return unknown
		}
		if err := checkOption(option, field); err != nil {
			return err
		}
	}
	return nil
}

func checkOption(option string, value reflect.Value) error {
	switch {
	case value.IsZero():
		return nil
	case option == "ConnLifetime", option == "EnableRedirect": // the latter repeats a whole pipeline for one REDIRECT
		return errs.Invalidf("with %s rueidis can send a write twice; pass a client without it", option)
	default:
		return errs.Invalidf("the client may read from replicas; pass one without %s", option)
	}
}
