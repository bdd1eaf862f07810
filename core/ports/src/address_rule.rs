//! Which addresses may be dialled for a connector or a connection that was entered through the API.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use inlet_plan::Confinement;
use inlet_value::{Fault, FaultKind, Result};
use ipnet::IpNet;

use crate::Secrets;

const ALLOWED_HOSTS: &str = "INLET_ALLOWED_HOSTS";

/// From IANA's registries of special-purpose addresses, with multicast, and Azure's address of its own host.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
    ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1";

/// Under either kind, an address may lead to no file and no local socket.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum AddressRule {
    AnyHost,
    /// Public addresses, and these hosts: names, `*.` before a domain, addresses, and networks such as `10.1.0.0/16`.
    PublicOr(Vec<String>),
}

fn is_public(address: IpAddr) -> bool {
    static NETWORKS: LazyLock<Vec<IpNet>> = LazyLock::new(|| NOT_PUBLIC.split(' ').flat_map(str::parse).collect());
    let address = match address.to_canonical() {
        // NAT64 leads to the IPv4 address in the last four bytes.
        IpAddr::V6(address) if address.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(address.to_bits() as u32).into()
        }
        address => address,
    };
    !NETWORKS.iter().any(|network| network.contains(&address))
}

impl AddressRule {
    /// `None` where nothing is confined.
    pub async fn of(confinement: Confinement, secrets: &dyn Secrets) -> Result<Option<Self>> {
        Ok(match confinement {
            Confinement::None => None,
            Confinement::Network => Some(Self::AnyHost),
            Confinement::Public => Some(match secrets.setting(ALLOWED_HOSTS).await {
                Err(fault) if fault.kind() == FaultKind::Transient => return Err(fault),
                hosts => Self::public_or(&hosts.unwrap_or_default()),
            }),
        })
    }

    fn public_or(hosts: &str) -> Self {
        Self::PublicOr(hosts.split([',', ' ', '\n']).filter(|host| !host.is_empty()).map(normal).collect())
    }

    /// `host` is the name or the literal that has led to `address`.
    pub fn permits(&self, host: &str, address: IpAddr) -> bool {
        let Self::PublicOr(allowed) = self else { return true };
        let (host, address) = (normal(host), address.to_canonical());
        let covers = |entry: &String| match (entry.parse::<IpNet>(), entry.parse::<IpAddr>(), entry.strip_prefix('*')) {
            (Ok(network), ..) => network.contains(&address),
            (_, Ok(single), _) => single.to_canonical() == address,
            (.., Some(domain)) => domain.starts_with('.') && host.ends_with(domain) && host.parse::<IpAddr>().is_err(),
            _ => *entry == host,
        };
        is_public(address) || allowed.iter().any(covers)
    }

    /// The permitted addresses of `host`, at least one. The caller dials these, and doesn't look the name up again.
    pub async fn resolve(&self, host: &str) -> Result<Vec<IpAddr>> {
        let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await;
        let found =
            found.map_err(|error| Fault::transient(format!("the host {host} can't be found")).caused_by(error))?;
        let permitted: Vec<_> = found.map(|found| found.ip()).filter(|address| self.permits(host, *address)).collect();
        if permitted.is_empty() {
            let message =
                format!("{host} has no public address, which an address that was entered through the API needs");
            return Err(
                Fault::permanent(message).remedy(format!("If Inlet is to reach it, add it to {ALLOWED_HOSTS}."))
            );
        }
        Ok(permitted)
    }

    pub fn refuse_local() -> Fault {
        Fault::permanent("an address that was entered through the API can't name a file or a socket of the host")
            .remedy("Name a server, or enter it in the package file or with `inlet connect`.")
    }
}

fn normal(host: &str) -> String {
    host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_the_internet_are_public() {
        assert!(NOT_PUBLIC.split(' ').all(|network| network.parse::<IpNet>().is_ok()));
        let inner = "0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 127.9.9.9 169.254.169.254 172.16.0.1 172.31.255.255 192.168.1.1 \
            224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: \
            2001::1 fc00::1 fd00:ec2::254 fe80::1 ff02::1";
        let outer =
            "1.1.1.1 100.128.0.1 172.32.0.1 223.255.255.255 ::ffff:8.8.8.8 64:ff9b::808:808 2001:4860::1 2a00:1450::1";
        for (addresses, expected) in [(inner, false), (outer, true)] {
            for address in addresses.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn an_allowed_host_is_a_name_a_domain_an_address_or_a_network() {
        let rule = AddressRule::public_or("ERP.internal, *.corp.example 10.1.0.0/16,[fd00::1] *0.0.1 *.0.0.1");
        for (host, address, expected) in [
            ("erp.internal.", "10.9.9.9", true),
            ("a.b.corp.example", "10.9.9.9", true),
            ("any.example", "10.1.200.3", true),
            ("[fd00::1]", "fd00::1", true),
            ("any.example", "1.1.1.1", true),
            ("corp.example", "10.9.9.9", false),
            ("evilcorp.example", "10.9.9.9", false),
            ("erp.internal.evil.example", "10.9.9.9", false),
            ("10.1.0.1.evil.example", "127.0.0.1", false),
            ("127.0.0.1", "127.0.0.1", false),
        ] {
            assert_eq!(rule.permits(host, address.parse().unwrap()), expected, "{host}");
        }
    }
}
