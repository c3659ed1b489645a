package serverurl_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/serverurl"
	"github.com/redrally/redrally/internal/kit/serverurl/pgurl"
	"github.com/redrally/redrally/internal/kit/serverurl/redisurl"
)

func TestARedisURLIsReadAsItWasTypedOrSaved(t *testing.T) {
	for text, password := range map[string]string{
		"redis://u:pw@h:1/2\n":          "pw",
		"\tredis://u:pw@h:1/2\r\n":      "pw",
		"REDIS://u:pw@h:1/2":            "pw",
		"redis://u:p@w@h:1/2":           "p@w",
		"redis://u:p%2F%23@h:1?db=2":    "p/#",
		"redis://u:pw@h:1/2?protocol=2": "pw",
	} {
		where, err := redisurl.Parse("-redis", text)
		require.NoError(t, err, text)
		assert.Equal(t, []string{"h:1"}, where.Addrs, text)
		assert.Equal(t, password, where.Password, text)
		assert.Equal(t, 2, where.DB, text)
	}
}

func TestAPostgresURLIsReadAsItWasTypedOrSaved(t *testing.T) {
	for text, password := range map[string]string{
		"postgres://u:pw@h/db\r\n":             "pw",
		"postgresql://u:p#?w@h/db":             "p#?w",
		"postgres://h/db?user=u&password=p@w":  "p@w",
		"host=h dbname=db user=u password=p/w": "p/w",
	} {
		cfg, err := pgurl.Parse("-postgres", text)
		require.NoError(t, err, text)
		conn := cfg.ConnConfig
		assert.Equal(t, []string{"h", "db", "u", password}, []string{conn.Host, conn.Database, conn.User, conn.Password}, text)
	}
}

func assertRefused(t *testing.T, err error, text, cause string) {
	t.Helper()
	require.ErrorIs(t, err, redrally.ErrInvalid, text)
	assert.Contains(t, err.Error(), "SOURCE "+cause, text)
	assert.Contains(t, err.Error(), "://user:password@host:", text)
	assert.NotRegexp(t, "4711|sEc|ReT", err.Error(), text)
}

func TestARefusalNamesItsCauseAndNoSecret(t *testing.T) {
	const special = "has a special character before its last @"
	for form, cause := range map[string]string{
		"://:4711/sEcReT@h":       special,
		"://u:sEc%zzReT@h":        special,
		"://u:sEc@ReT/x@h":        special,
		"://u:sEcReT@h:port":      "has no valid host and port",
		"://u:sEcReT@h:99999":     "has no valid host and port",
		"://u:sEcReT":             "has no valid host and port",
		"://u:sEc\nReT@h:\nx":     "has a space or a line break",
		":/u:sEcReT@h":            "does not begin with",
		"+x://u:sEcReT@h?a=b":     "does not begin with",
		"://h/0?password=sEc%ReT": "has a parameter, number 1 after",
	} {
		_, err := redisurl.Parse("SOURCE", "redis"+form)
		assertRefused(t, err, form, cause)
		_, err = pgurl.Parse("SOURCE", "postgres"+form)
		assertRefused(t, err, form, cause)
	}
	for text, cause := range map[string]string{
		"\n":                        "is blank",
		"h:6379":                    "does not begin with redis:// or rediss://",
		`"redis://:sEcReT@h"`:       "has quotes",
		"redis://:4711#sEcReT@h":    special,
		"redis://:4711?sEcReT@h":    special,
		"redis://:sEc^ReT@h":        special,
		"unix://:4711/sEcReT@/sock": special,
		"redis://h/sEcReT":          "has no valid database",
		"redis://h?sEc=1&ReT=2":     "has more than one parameter",
		"redis://h?master_name=m&password=sEc&ReT": "has a parameter, number 3 after",
	} {
		_, err := redisurl.Parse("SOURCE", text)
		assertRefused(t, err, text, cause)
	}
}

func TestAURLWithoutAHostIsToldApart(t *testing.T) {
	for text, named := range map[string]bool{
		"redis://h": true, "redis://:pw@[::1]:1": true, "unix:///s": true, "postgres:///db?host=/s": true, "postgres://u:p?@h": true,
		"redis://": false, "redis://:6379": false, "redis://u:p@w@/0": false, "redis://?db=1": false, "postgres:///db": false,
	} {
		assert.Equal(t, named, serverurl.NamesHost(text), text)
	}
}

func TestTheFlagPackageCannotRepeatAMisplacedURL(t *testing.T) {
	const address = `redis://u:sEc"=ReT@h`
	for _, args := range [][]string{{"-n", address}, {"-n=" + address}, {"-" + address}, {"---n=" + address}} {
		var out strings.Builder
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		flags.Int("n", 0, "")
		flags.SetOutput(serverurl.InArguments(args).Writer(&out))
		require.Error(t, flags.Parse(args))
		assert.Contains(t, out.String(), "[hidden]")
		assert.NotRegexp(t, "sEc|ReT", out.String())
	}
}
