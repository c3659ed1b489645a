package driver_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/driver/goredisdriver"
	"github.com/redrally/redrally/driver/inmemory"
	"github.com/redrally/redrally/driver/rueidisdriver"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redisproc"
	"github.com/redrally/redrally/internal/test/redistest"
)

var patient = redrally.Config{Timeout: proc.Patience, Logger: quiet}

func TestGoRedisClientsThatCouldBreakTheRulesAreRefused(t *testing.T) {
	t.Parallel()
	addrs := []string{redisproc.New(t).Addr}
	for complaint, rdb := range map[string]redis.UniversalClient{
		"a Ring":   redis.NewRing(&redis.RingOptions{}),
		"replicas": redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, RouteRandomly: true}),
		"itself":   struct{ redis.UniversalClient }{redis.NewClient(&redis.Options{Addr: addrs[0]})},
	} {
		_, err := goredisdriver.New(rdb, patient)
		require.ErrorIs(t, err, redrally.ErrInvalid)
		require.ErrorContains(t, err, complaint)
		require.NoError(t, rdb.Close())
	}
	for _, rdb := range []redis.UniversalClient{nil, (*redis.Client)(nil)} {
		_, err := goredisdriver.New(rdb, patient)
		require.ErrorContains(t, err, "is nil")
	}
}

func TestRueidisClientsThatCouldBreakTheRulesAreRefused(t *testing.T) {
	t.Parallel()
	set := redisproc.NewSentinel(t)
	nodes, err := redisproc.StartCluster()
	require.NoError(t, err)
	t.Cleanup(nodes.Close)
	cluster := nodes.Addrs()
	single, watcher := []string{set.Primary.Addr}, []string{set.Watcher.Addr}
	sentinel := rueidis.SentinelOption{MasterSet: redisproc.SentinelName}
	replica := rueidis.StandaloneOption{ReplicaAddress: []string{set.Replica.Addr}}
	always := func(rueidis.Completed) bool { return true }
	for field, options := range map[string][]rueidis.ClientOption{
		"ConnLifetime": {
			{InitAddress: single, ConnLifetime: time.Hour},
			{InitAddress: cluster, ConnLifetime: time.Hour},
			{InitAddress: watcher, Sentinel: sentinel, ConnLifetime: time.Hour},
		},
		"ReplicaOnly": {
			{InitAddress: cluster, ReplicaOnly: true},
			{InitAddress: watcher, Sentinel: sentinel, ReplicaOnly: true},
		},
		"SendToReplicas": {
			{InitAddress: single, SendToReplicas: always, Standalone: replica},
			{InitAddress: cluster, SendToReplicas: always},
			{InitAddress: watcher, Sentinel: sentinel, SendToReplicas: always},
		},
	} {
		for i, option := range options {
			option.InitAddress = append([]string(nil), option.InitAddress...)
			rdb, err := rueidis.NewClient(option)
			require.NoError(t, err)
			for _, client := range []rueidis.Client{rdb, &struct{ rueidis.Client }{rdb}} {
				_, err = rueidisdriver.New(client, patient)
				require.ErrorIs(t, err, redrally.ErrInvalid, "%s %d", field, i)
				require.ErrorContains(t, err, field)
			}
			rdb.Close()
		}
	}
	_, err = rueidisdriver.New(nil, patient)
	require.ErrorContains(t, err, "is nil")
}

func TestSentinelClientsReachOnlyThePrimaryAndStayOpen(t *testing.T) {
	t.Parallel()
	set := redisproc.NewSentinel(t)
	watcher := []string{set.Watcher.Addr}
	failover := func(replicaOnly bool) *redis.Client {
		rdb := redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: redisproc.SentinelName, SentinelAddrs: watcher, ReplicaOnly: replicaOnly,
		})
		t.Cleanup(func() { assert.NoError(t, rdb.Close(), "it was only borrowed") })
		return rdb
	}
	use := func(client *redrally.Client, err error) *subject {
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, client.Close()) })
		return open(t, client)
	}
	onRueidis, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: watcher, Sentinel: rueidis.SentinelOption{MasterSet: redisproc.SentinelName},
	})
	require.NoError(t, err)
	t.Cleanup(onRueidis.Close)

	for i, s := range []*subject{use(goredisdriver.New(failover(false), patient)), use(rueidisdriver.New(onRueidis, patient))} {
		events, _ := listen(s, "channel")
		assert.Equal(t, "up", redistest.Receive(t, events))
		s.must(t, "INCR", "n")
		assert.Equal(t, strconv.Itoa(i+1), set.Primary.Admin.Get(t.Context(), "n").Val())
	}
	onReplica := use(goredisdriver.New(failover(true), patient))
	_, err = onReplica.Do(t.Context(), transport.Command(transport.Repeatable, "n", "GET", "n"))
	require.ErrorContains(t, err, "without ReplicaOnly")
}

func TestTheInMemoryServerHasAClockToMoveAndDataToLose(t *testing.T) {
	t.Parallel()
	server, err := inmemory.Start()
	require.NoError(t, err)
	client, err := server.Client(patient)
	require.NoError(t, err)
	s := open(t, client)

	s.must(t, "SET", "brief", "1", "PX", "5")
	redistest.Eventually(t, "the running clock expires a key", func() bool { return s.must(t, "GET", "brief").IsNil() })

	s.must(t, "SET", "hour", "1", "EX", "3600")
	s.must(t, "SET", "kept", "1")
	server.Advance(30 * time.Minute)
	server.Advance(-time.Hour)
	assert.False(t, s.must(t, "GET", "hour").IsNil())
	server.Advance(30 * time.Minute)
	assert.True(t, s.must(t, "GET", "hour").IsNil())
	assert.WithinDuration(t, time.Now().Add(time.Hour), server.Now(), proc.Patience)

	events, _ := listen(s, "channel")
	require.Equal(t, "up", redistest.Receive(t, events))
	server.LoseData()
	assert.True(t, s.must(t, "GET", "kept").IsNil())
	assert.Equal(t, []string{"down", "up"}, []string{redistest.Receive(t, events), redistest.Receive(t, events)})

	require.NoError(t, server.Close())
	require.NoError(t, server.Close())
	require.Error(t, s.Life().Err(), "its clients are closed with it")
	_, err = server.Client(patient)
	require.ErrorIs(t, err, redrally.ErrInvalid)
}
