package main

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/redisproc"
)

const oneKey = "(total) - 1 "

func TestTheURLPicksTheServerUserAndDatabase(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "s")
	server := redisproc.New(t, "--unixsocket", socket)
	ctx, conn := t.Context(), server.Admin.Conn()
	defer conn.Close()
	require.NoError(t, conn.Select(ctx, 3).Err())
	require.NoError(t, conn.Set(ctx, "k", "v", 0).Err())
	require.NoError(t, conn.ACLSetUser(ctx, "ops", "on", ">p@ss/w", "~*", "+@all").Err())
	require.NoError(t, conn.ACLSetUser(ctx, "default", "off").Err())

	sh := shell{env: map[string]string{"REDIS_URL": "redis://" + server.Addr}, args: []string{patient}}
	assert.Contains(t, sh.expect(t, 3, "keys").stderr, "check the user and password")
	assert.Contains(t, sh.table(t, "keys", "-redis", "redis://ops:p%40ss%2Fw@"+server.Addr+"/3?dial_timeout=3s"), oneKey)
	assert.Contains(t, sh.table(t, "keys", "-redis", "unix://ops:p%40ss%2Fw@"+socket+"?db=3"), oneKey)
	assert.Contains(t, sh.table(t, "keys", "-redis", "redis://ops:p%40ss%2Fw@"+server.Addr), "(total) - 0 ")
	assert.Contains(t, sh.table(t, "keys", "-redis", "redis://ops:p@ss%2Fw@"+server.Addr+"/3\r\n"), oneKey)
	server.Kill()
	assert.Contains(t, sh.expect(t, 3, "keys").stderr, "check the host and port")
}

func TestTheWrongSchemeIsSuggestedAsTheCause(t *testing.T) {
	t.Parallel()
	secured, plain := redisproc.New(t, redisproc.Secured), redisproc.New(t)
	for address, want := range map[string]string{
		"redis://" + secured.Addr:                           "begin the URL with rediss://",
		"redis://" + secured.Addr + "?addr=" + secured.Addr: "begin the URL with rediss://",
		"rediss://" + plain.Addr:                            "begin the URL with redis://",
	} {
		message := shell{}.expect(t, 3, "keys", "-timeout", "300ms", "-redis", address).stderr
		assert.Contains(t, message, want)
		assert.NotContains(t, message, "Config")
	}
}

func TestSentinelLeadsToThePrimary(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	sentinel := redisproc.NewSentinel(t)
	admin := sentinel.Primary.Admin
	require.NoError(t, admin.Set(t.Context(), "game:k", "v", 0).Err())
	require.NoError(t, admin.ACLSetUser(t.Context(), "ops", "on", ">sEcReT", "~*", "+@all", "-config").Err())
	sh, address := shell{args: []string{patient, "-prefix=game"}}, "redis://"+sentinel.Watcher.Addr
	assert.Contains(t, sh.expect(t, 2, "keys", "-redis", address).stderr, "master_name")

	address += "?master_name=" + redisproc.SentinelName + "&username=ops&password=sEcReT"
	assert.Contains(t, sh.table(t, "keys", "-redis", address), oneKey)
	doctor := sh.expect(t, 1, "doctor", "-redis", address).stdout
	assert.Contains(t, doctor, "UNCHECKED config")
	assert.NotContains(t, doctor, "not_primary")
}

func TestTLSOnAClusterWithCertificatesOnBothSides(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	redisproc.Require(t)
	cluster, err := redisproc.StartCluster(redisproc.Secured)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	files := cluster.Nodes[0].Admin.ConfigGet(t.Context(), "tls-*-file").Val()
	cert, key := files["tls-cert-file"], files["tls-key-file"]
	address := "rediss://" + redisproc.AdminUser + ":" + redisproc.Password + "@" + cluster.Nodes[0].Addr
	sh := shell{env: map[string]string{"REDIS_URL": address}, args: []string{patient, "-quiet"}}

	assert.Regexp(t, "unknown authority.*-tls-ca", sh.expect(t, 3, "doctor").stderr)
	doctor := sh.table(t, "doctor", "-tls-ca", cert)
	for _, node := range cluster.Nodes {
		assert.Contains(t, doctor, "\n"+node.Addr+" ")
		require.NoError(t, node.Admin.ConfigSet(t.Context(), "tls-auth-clients", "yes").Err())
	}
	sh.expect(t, 3, "keys", "-tls-ca", cert)
	sh.expect(t, 0, "keys", "-tls-ca", cert, "-tls-cert", cert, "-tls-key", key, "-redis", address+"?addr="+cluster.Nodes[1].Addr)

	sh.expect(t, 2, "keys", "-tls-cert", cert)
	sh.expect(t, 2, "keys", "-tls-ca", key)
	sh.expect(t, 2, "keys", "-tls-ca", cert, "-redis", "redis://"+cluster.Nodes[0].Addr)
}

// assertDiscreet runs command lines in which the password begins with 1739 or sEc and ends in ReT.
func assertDiscreet(t *testing.T, sh shell, code int, args ...string) {
	t.Helper()
	out := sh.expect(t, code, args...)
	for _, part := range []string{"sEc", "ReT", ":1739/"} {
		assert.NotContains(t, out.stdout+out.stderr, part, "%q", args)
	}
}

// malformed has forms of a URL that must be refused unread, with HOST for the server.
var malformed = []string{
	"://u:sEc/ReT@HOST", "://u:sEc%zzReT@HOST",
	"://u:1739/sEcReT@HOST", "://u:sEcReT@HOST:port", "://u:sEcReT@", "://u:sEcReT", ":/u:sEcReT@HOST",
	"x://u:sEcReT@HOST", "://HOST?password=sEc%ReT",
}

func TestRedisPasswordsAreNeverPrinted(t *testing.T) {
	t.Parallel()
	server := redisproc.New(t)
	for _, form := range append(malformed,
		"://u:sEc#ReT@HOST", "://u:sEc?ReT@HOST", "://HOST?password=sEc#ReT",
		"://sEcReT@HOST", "://:sEc ReT@HOST", "://HOST/sEcReT", "://HOST?sEcReT=1", "://HOST?master_name=m&password=sEc&ReT",
	) {
		address := "redis" + strings.ReplaceAll(form, "HOST", server.Addr)
		assertDiscreet(t, shell{}, 2, "keys", "-redis", address)
		assertDiscreet(t, shell{env: map[string]string{"REDIS_URL": address}}, 2, "doctor", "-json")
	}

	address := "redis://u:sEc\"=ReT@" + server.Addr
	for _, args := range [][]string{
		{address}, {"board", address}, {"keys", address}, {"keys", "-" + address}, {"keys", "---redis=" + address},
		{"keys", "-rate", address}, {"keys", "-json=" + address}, {"keys", "-families", address},
		{"acl", "-user", address, "lock"}, {"acl", address}, {"acl", "lock", "-prefix", address},
		{"lock", "holders", "l", address, "-redis", "redis://" + server.Addr},
	} {
		assertDiscreet(t, shell{}, 2, args...)
	}

	sh := shell{env: map[string]string{"REDIS_URL": "redis://u:sEcReT@" + server.Addr}, args: []string{patient}}
	assertDiscreet(t, sh, 3, "keys")
	assertDiscreet(t, sh, 3, "keys", "-redis", "redis://u:sEc@ReT@"+server.Addr)
	// This server repeats the arguments of the commands that it does not know.
	parrot := redisproc.New(t, "--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	sh.env["REDIS_URL"] = "redis://u:sEcReT" + strings.Repeat("x", 200) + "@" + parrot.Addr
	assertDiscreet(t, sh, 3, "keys")
}

func TestPostgresPasswordsAreNeverPrinted(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	u, err := url.Parse(pgtest.URL(t))
	require.NoError(t, err)
	for _, form := range append(malformed, "://u:sEc@ReT@HOST", "://u:sEcReT@HOST?sslmode=sEcReT", " password=sEc ReT") {
		address := "postgres" + strings.ReplaceAll(form, "HOST", u.Host)
		assertDiscreet(t, shell{}, 2, "outbox", "backlog", "-postgres", address)
		assertDiscreet(t, shell{env: map[string]string{"DATABASE_URL": address}}, 2, "outbox", "parked")
	}
	for _, form := range []string{"u:sEc#ReT@HOST", "u:sEc?ReT@HOST", "u@HOST?password=sEc#ReT"} { // valid, but no such user
		assertDiscreet(t, shell{}, 3, "outbox", "backlog", patient, "-postgres", "postgres://"+strings.ReplaceAll(form, "HOST", u.Host))
	}
	// The server's refusal repeats the user's name, which is also the password.
	u.User = url.UserPassword("sEcReT", "sEcReT")
	assertDiscreet(t, shell{env: map[string]string{"DATABASE_URL": u.String()}}, 3, "outbox", "backlog", patient)
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}
