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

	// unsafeFields leads from a field of rueidis's to the option that sets it.
	unsafeFields = map[string]string{
		"ConnLifetime": "ConnLifetime", "hasLftm": "ConnLifetime", "enableRedirect": "EnableRedirect",
		"ReplicaOnly": "ReplicaOnly", "SendToReplicas": "SendToReplicas",
	}
)

// inspect refuses a client that would re-send writes or read from replicas.
// rueidis has no accessor for its options, so they are read by reflection; the
// tests fail if a new version moves them.
func inspect(client rueidis.Client) error {
	v := reflect.ValueOf(client)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return errs.Invalidf("the Redis client is nil")
	}
	switch option := unsafeOption(v, maxDepth); option {
	case "":
		return nil
	case "ConnLifetime", "EnableRedirect": // the latter repeats a whole pipeline for one REDIRECT
		return errs.Invalidf("with %s rueidis can send a write twice; pass a client without it", option)
	default:
		return errs.Invalidf("the client may read from replicas; pass one without %s", option)
	}
}

// unsafeOption names the first offending option found in v or a client it wraps.
func unsafeOption(v reflect.Value, depth int) string {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Struct || depth == 0 {
		return ""
	}
	fromRueidis := v.Type().PkgPath() == clientType.PkgPath()
	// Only fields that never change may be read: the client is already running.
	for field, value := range v.Fields() {
		if option, listed := unsafeFields[field.Name]; listed && fromRueidis && !value.IsZero() {
			return option
		}
		// rOpt is a Sentinel client's derived copy, which always says ReplicaOnly.
		if field.Type == optionType && field.Name != "rOpt" || field.Type.Implements(clientType) {
			if option := unsafeOption(value, depth-1); option != "" {
				return option
			}
		}
	}
	return ""
}
