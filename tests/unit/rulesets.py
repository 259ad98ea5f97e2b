"""Firewalls, in the forms that iptables-save and `nft --json` print."""

import json

DOCKER = """
-A FORWARD -j DOCKER-USER
-A FORWARD -j DOCKER-ISOLATION-STAGE-1
-A FORWARD -o docker0 -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A FORWARD -o docker0 -j DOCKER
-A FORWARD -i docker0 ! -o docker0 -j ACCEPT
-A FORWARD -i docker0 -o docker0 -j ACCEPT
-A DOCKER -d 172.17.0.2/32 -p tcp -m tcp --dport 80 -j ACCEPT
-A DOCKER-ISOLATION-STAGE-1 -j RETURN
-A DOCKER-USER -j RETURN
"""


def match(kind, key, right, op="=="):
    return {"match": {"op": op, "left": {kind: {"key": key}}, "right": right}}


def nft_listing(family, policy, *rules, hook="forward", table="t", chain="c", flags=()):
    place = {"family": family, "table": table}
    items = [
        {"table": {"family": family, "name": table, "flags": flags}},
        {"chain": place | {"name": chain, "hook": hook, "policy": policy}},
        *({"rule": place | {"chain": chain, "expr": rule}} for rule in rules),
    ]
    return json.dumps({"nftables": [{"metainfo": {}}, *items]})
