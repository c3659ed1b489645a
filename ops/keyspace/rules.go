package keyspace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
)

// oldestMajor is the first version of each product that the patterns run on.
var oldestMajor = map[string]int{"redis": 7, "valkey": 8}

// nearlyFull is the share of maxmemory from which a server that cannot evict is reported.
const nearlyFull = 0.9

// whereToSet ends the advice to change a setting, since hosted services forbid CONFIG SET.
const whereToSet = " On a hosted service, look in the console or parameter group; if the setting is fixed, change plans or " +
	"accept this finding."

func (c *nodeCheck) judge() {
	if c.outage != nil {
		c.judgeOutage()
		return
	}
	if slices.Contains(c.defaultUser, "on") && slices.Contains(c.defaultUser, "nopass") {
		c.add("open_default_user", SeverityError, "The default user is on and has no password, so anyone who can connect is let in.",
			"Give each program a user of its own (see redrally acl). Then turn the default user off, "+
				"with ACL SETUSER default off or in the provider's console.")
	}
	if c.noWait != nil && c.info["role"] != "slave" { // no replica runs it
		c.add("no_wait", SeverityWarning,
			"The server has no WAIT, so every call with WaitReplicas fails: "+withoutArguments(c.noWait),
			"Leave WaitReplicas at 0 and accept this finding, or move to a server or plan that has WAIT.")
	}
	if c.info == nil {
		return
	}
	c.judgeVersion()
	c.judgeMemory()
	c.judgePersistence()
	c.judgeReplicas()
}

func (c *nodeCheck) judgeOutage() {
	c.findings = nil
	if code, _ := wire.Reason(c.outage); code == "WRONGPASS" || code == "NOAUTH" {
		c.add("login_refused", SeverityError, "The primary refuses a login that others accept: "+c.outage.Error(),
			"Make the user on every node, replicas included, since users are not replicated.")
		return
	}
	c.add("unreachable", SeverityError, "The primary does not answer: "+c.outage.Error(),
		"See that this machine can reach it. If it is down, bring it back, or promote its replica, "+
			"with CLUSTER FAILOVER FORCE or in the provider's console.")
}

func (c *nodeCheck) judgeVersion() {
	first, _, _ := strings.Cut(c.Version, ".")
	switch major, err := strconv.Atoi(first); {
	case err != nil:
		c.add("version", SeverityUnchecked, "INFO does not give the version.", "See that it is Redis 7 or Valkey 8, or later.")
	case major < oldestMajor[c.Product]:
		c.add("old_version", SeverityError, fmt.Sprintf("The server is %s %s, which is not supported.", c.Product, c.Version),
			"Upgrade to Redis 7 or Valkey 8, or later.")
	}
}

func (c *nodeCheck) judgeMemory() {
	switch {
	case c.info["maxmemory"] == "" || c.Policy == "":
		c.add("eviction", SeverityUnchecked, "INFO does not give maxmemory and its policy.",
			"See in the provider's console that the policy is noeviction, unless the server holds only caches.")
	case c.MaxMemory == 0:
		advice := "Set maxmemory to about two thirds of the machine's memory, which leaves room for snapshots and replication."
		if c.Policy != "noeviction" && c.lasting() {
			advice += " First set maxmemory-policy to noeviction, or the limit can evict data that should last."
		}
		c.add("no_memory_limit", SeverityWarning, "There is no maxmemory, so the server grows until the system kills it.",
			advice+whereToSet)
	case c.Policy == "noeviction":
		c.judgeRefusal()
	default:
		c.judgeEviction()
	}
}

func (c *nodeCheck) judgeRefusal() {
	if float64(c.UsedMemory) >= nearlyFull*float64(c.MaxMemory) {
		c.add("memory_full", SeverityError,
			fmt.Sprintf("%d%% of maxmemory is in use, and at the limit writes are refused.", 100*c.UsedMemory/c.MaxMemory),
			"Raise maxmemory or choose a larger plan, or find what has grown with redrally keys.")
	}
	switch {
	case !slices.Contains(c.Roles, RoleCache):
	case len(c.Roles) > 1:
		c.add("cache_not_evicted", SeverityWarning, "A cache shares a server that never evicts, so it can crowd out other writes.",
			"Move the cache to a server of its own with allkeys-lru, or keep its TTLs short enough that it always fits.")
	case !c.partial:
		c.add("cache_not_evicted", SeverityWarning, "The server holds only caches but never evicts, so when full it takes no more.",
			"Set maxmemory-policy to allkeys-lru, if nothing else uses the server."+whereToSet)
	}
}

func (c *nodeCheck) judgeEviction() {
	atRisk := func(role Role) string {
		return strings.Join(c.holds(func(f *family) bool {
			return f.Role == role && (!f.permanent || !strings.HasPrefix(c.Policy, "volatile-"))
		}), ", ")
	}
	advice := "Set maxmemory-policy to noeviction."
	if slices.Contains(c.Roles, RoleCache) {
		advice = "Move the cache to a server of its own, and then set maxmemory-policy to noeviction here."
	}
	history := fmt.Sprintf("The server has evicted %d keys so far.", c.number("evicted_keys"))
	for _, risk := range []struct {
		role     Role
		severity Severity
		what     string
	}{
		{RoleState, SeverityError, "state that has no other copy"},
		{RoleDerived, SeverityWarning, "data that must then be rebuilt"},
		{RoleTransient, SeverityWarning, "data that then starts afresh"},
	} {
		if names := atRisk(risk.role); names != "" {
			c.add("evicts_"+string(risk.role), risk.severity,
				fmt.Sprintf("The policy %s can evict %s: %s. %s", c.Policy, risk.what, names, history), advice+whereToSet)
		}
	}
	// Locks live for seconds, so none may be there just now.
	if atRisk(RoleState) == "" && (c.partial || len(c.Roles) == 0) {
		c.add("eviction", SeverityUnchecked,
			fmt.Sprintf("The policy is %s, and too few keys were seen to tell whether it endangers state.", c.Policy),
			"Set maxmemory-policy to noeviction, unless the server is only for caches; redrally keys lists all that it holds."+
				whereToSet)
	}
}

// lasting reports whether the server may hold data that should outlive it.
func (c *nodeCheck) lasting() bool {
	return c.partial || len(c.Roles) == 0 || slices.Contains(c.Roles, RoleState) || slices.Contains(c.Roles, RoleDerived)
}

func (c *nodeCheck) judgePersistence() {
	if c.info["rdb_last_bgsave_status"] == "err" || c.info["aof_last_write_status"] == "err" {
		c.add("persistence_failing", SeverityError, "The last write to disk failed, which can make the server refuse all writes.",
			"Free disk space or mend the folder's permissions; the server's log has the cause. On a hosted service, tell the provider.")
	}
	const turnOn = "Set appendonly to yes: on your own server while it runs, and then in its configuration file; on a hosted " +
		"service in the console. If the service has no append-only file, keep a replica in another zone and accept this finding."
	switch save, known := c.config["save"]; {
	case !c.lasting():
	case c.AOF && c.config["appendfsync"] == "no":
		c.add("no_fsync", SeverityWarning, "With appendfsync no, a power cut can lose half a minute of writes.",
			"Set appendfsync to everysec."+whereToSet)
	case c.AOF:
	case known && save == "":
		severity := SeverityWarning
		if slices.Contains(c.Roles, RoleState) {
			severity = SeverityError
		}
		c.add("no_persistence", severity,
			"Nothing is saved to disk. A restart loses everything, and replicas then copy the empty primary.", turnOn)
	case c.info["aof_enabled"] == "":
		c.add("persistence", SeverityUnchecked, "INFO does not tell of persistence.", "See in the provider's console that it is on.")
	default:
		c.add("no_aof", SeverityWarning, "The append-only file is off, so a crash loses all writes since the last snapshot.", turnOn)
	}
}

func (c *nodeCheck) judgeReplicas() {
	switch role := c.info["role"]; {
	case role == "":
		c.add("replicas", SeverityUnchecked, "INFO does not tell of replicas.", "See in the provider's console that there is one.")
	case role != "master":
		c.add("not_primary", SeverityError, "The server is a replica: it refuses writes, and its answers can be stale.",
			"Connect to the primary, through Sentinel, or to a hosted service's primary endpoint.")
	case c.Replicas == 0 && c.lasting():
		c.add("no_replica", SeverityWarning, "No replica is online, so none can take over, and calls with WaitReplicas fail.",
			"Add a replica on another machine, with Sentinel, Cluster or the provider's automatic failover to promote it.")
	}
}
