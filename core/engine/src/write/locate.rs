//! Finds the record that each key belongs to: by its link, by another mapping's, or by its fields.

use std::collections::{BTreeMap, HashMap};

use inlet_plan::Mapping;
use inlet_ports::Record;
use inlet_value::{KeyHash, RecordId, Result, RowKey, Text, Value, ValueError};

use super::reconcile::Reconciler;
use super::verify::are_recycled;
use super::work::RecordWork;
use super::{JobContext, rekey};
use crate::storage::ledger::{self, Link, LinkState};

pub enum Location {
    /// The record that the key's link names.
    Linked(Record),
    /// A record that the key isn't linked to yet.
    Found(Record),
    /// The key had a record, and something other than this mapping removed it.
    Deleted,
    /// The record that the key's link names has other match values, and none has the key's.
    MatchMismatch(Record),
    Nowhere,
    Unclear(ValueError),
}

impl Location {
    fn is_vacant(&self) -> bool {
        matches!(self, Self::Nowhere | Self::Deleted | Self::MatchMismatch(_))
    }
}

pub struct Locator<'a> {
    context: &'a JobContext,
    reconciler: &'a Reconciler<'a>,
    /// The records that keys of this batch have found, which the ledger doesn't show yet.
    taken: HashMap<(Text, RecordId), KeyHash>,
}

impl<'a> Locator<'a> {
    pub fn new(context: &'a JobContext, reconciler: &'a Reconciler<'a>) -> Self {
        Self { context, reconciler, taken: HashMap::new() }
    }

    /// `is_retry` says that a write was stale, so that a record may exist where none was expected.
    pub async fn locate(&mut self, works: &mut [&mut RecordWork], is_retry: bool) -> Result<Vec<Location>> {
        let mut locations = self.read_known(works, is_retry).await?;
        // Search by `match` first. If a record has the match values, adopting another by its candidate would make a
        // duplicate.
        self.search(works, &mut locations, is_retry, |mapping, work, location| {
            let value = |part: &inlet_plan::KeyPart| super::reconcile::value_of(work, part.rule);
            (location.is_vacant() || self.is_marked_deleted(work, location)).then_some(())?;
            Some((mapping.match_fields(), mapping.key_parts.iter().map(value).collect::<Option<_>>()?))
        })
        .await?;
        let seekers: Vec<_> = locations.iter().map(Location::is_vacant).collect();
        self.search(works, &mut locations, is_retry, |mapping, work, location| {
            let is_wanted = location.is_vacant() && !mapping.candidates.is_empty();
            let (field, value) = work.mapped().filter(|_| is_wanted)?.candidate.clone()?;
            let tenant = mapping.tenant_rule().map(|rule| super::reconcile::value_of(work, rule));
            Some((
                mapping.candidate_fields(field.into()),
                tenant.into_iter().chain([Some(value)]).collect::<Option<_>>()?,
            ))
        })
        .await?;
        self.refuse_collisions(works, &mut locations, seekers);
        self.refuse_taken(works, &mut locations, is_retry).await?;
        Ok(locations)
    }

    async fn read_known(&self, works: &mut [&mut RecordWork], is_retry: bool) -> Result<Vec<Location>> {
        let context = self.context;
        let mut locations = Vec::with_capacity(works.len());
        let mut by_entity: BTreeMap<&str, (Vec<usize>, Vec<RecordId>)> = BTreeMap::new();
        for (position, work) in works.iter().enumerate() {
            let destination = self.reconciler.destination(work);
            let stays = |link: &Link| destination.is_none_or(|destination| destination.entity.key == link.entity);
            let own = work.link.as_ref().filter(|link| link.is_linked() || !link.is_removed() && stays(link));
            let neighbour = work
                .neighbours
                .iter()
                .filter(|link| work.link.is_none() && stays(link))
                .max_by_key(|link| &link.linked_by);
            let neighbour = neighbour.filter(|link| link.state != LinkState::Undone);
            let known = own.or(neighbour).filter(|link| self.reconciler.layout(&link.entity).is_some());
            locations.push(match known {
                Some(link) if link.is_linked() || own.is_none() => Location::Deleted,
                _ => Location::Nowhere,
            });
            // A relink can't count on a link, and an unlinked record's match values may have been edited, so it tries
            // the derived id too.
            let may_be_unlinked = is_retry || context.relink.is_some();
            let derived = destination.filter(|_| may_be_unlinked).and_then(|destination| {
                Some((
                    &*destination.entity.key,
                    context.preflight.derived_id(&destination.entity.key, work.notes.hash)?,
                ))
            });
            if let Some((entity, id)) = known.map(|link| (&*link.entity, link.id.clone())).or(derived) {
                let (positions, ids) = by_entity.entry(entity).or_default();
                positions.push(position);
                ids.push(id);
            }
        }
        for (entity, (positions, ids)) in by_entity {
            let Some(layout) = self.reconciler.layout(entity) else { continue };
            let mut strangers = Vec::new();
            for (position, record) in positions.into_iter().zip(context.target.read(&layout.entity, &ids).await?) {
                let (Some(record), work) = (record, &works[position]) else { continue };
                let own = work
                    .link
                    .as_ref()
                    .filter(|link| !link.is_removed() && link.entity == entity && link.id == record.id);
                let known_link = own.or(work.neighbours.iter().find(|link| link.id == record.id));
                // There is nothing to move out of a record that is deleted here.
                let is_moving = self.reconciler.destination(work).is_some_and(|it| it.entity.key != entity);
                if is_moving && layout.is_marked_deleted(&record) {
                    continue;
                }
                if known_link.is_none_or(|link| self.reconciler.is_record_of((work.notes.hash, link), &record)) {
                    locations[position] =
                        if own.is_some() { Location::Linked(record) } else { Location::Found(record) };
                } else if own.is_some_and(Link::is_linked) && context.mapping().composite.is_none() {
                    strangers.push((position, record));
                }
            }
            let Some(mapping) = self.reconciler.owner_for(entity).filter(|_| !strangers.is_empty()) else { continue };
            let records: Vec<_> = strangers.iter().map(|(_, record)| record).collect();
            let recycled =
                are_recycled(&*context.ledger, &context.keyspaces, mapping, &layout.entity, &records).await?;
            for ((position, record), _) in strangers.into_iter().zip(recycled).filter(|(_, is_recycled)| !is_recycled) {
                locations[position] = Location::MatchMismatch(record);
            }
        }
        Ok(locations)
    }

    fn is_marked_deleted(&self, work: &RecordWork, location: &Location) -> bool {
        let (Location::Linked(record) | Location::Found(record)) = location else { return false };
        let linked = work.link.as_ref().filter(|_| matches!(location, Location::Linked(_))).map(|link| &*link.entity);
        let entity = linked.or_else(|| Some(&self.reconciler.destination(work)?.entity.key));
        entity.and_then(|entity| self.reconciler.layout(entity)).is_some_and(|layout| layout.is_marked_deleted(record))
    }

    /// Looks for the records of rows that have none yet, or only one that is marked as deleted, by the fields and
    /// values that `lookup` gives.
    async fn search(
        &self,
        works: &[&mut RecordWork],
        locations: &mut [Location],
        is_retry: bool,
        lookup: impl Fn(&Mapping, &RecordWork, &Location) -> Option<(Vec<usize>, Vec<Value>)>,
    ) -> Result<()> {
        let mut searches: BTreeMap<_, (Vec<usize>, Vec<Vec<Value>>)> = BTreeMap::new();
        for (position, work) in works.iter().enumerate() {
            let Some(mapping) = self.reconciler.destination(work) else { continue };
            let is_empty = !is_retry && self.context.job.empty.contains(&mapping.entity.key);
            if !is_empty && let Some((fields, key)) = lookup(mapping, work, &locations[position]) {
                let key = self.context.stored_key(&mapping.entity, &fields, key);
                let (positions, keys) = searches.entry((&mapping.entity.key, fields)).or_default();
                positions.push(position);
                keys.push(key);
            }
        }
        for ((entity, fields), (positions, keys)) in searches {
            let Some(layout) = self.reconciler.layout(entity) else { continue };
            for (position, mut hits) in
                positions.into_iter().zip(self.context.target.find(&layout.entity, &fields, &keys).await?)
            {
                let has_marked = !locations[position].is_vacant();
                if has_marked || hits.iter().any(|hit| !layout.is_marked_deleted(hit)) {
                    hits.retain(|hit| !layout.is_marked_deleted(hit));
                }
                if let [first, second, ..] = &hits[..] {
                    let names: Vec<_> = fields.iter().map(|field| &*layout.entity.fields[*field].name).collect();
                    let (first, second) = ((&first.id).min(&second.id), (&first.id).max(&second.id));
                    locations[position] = Location::Unclear(ValueError {
                        cause: format!("several records of {} match by {}", layout.entity.name(), names.join(" and ")),
                        detail: format!("Records {first} and {second} both match. Delete or correct all but one."),
                    });
                } else if let Some(record) = hits.pop() {
                    locations[position] = Location::Found(record);
                }
            }
        }
        Ok(())
    }

    /// A candidate value's record goes to the first row with that value, whether the row finds or creates it. The other
    /// rows are refused.
    fn refuse_collisions(&self, works: &[&mut RecordWork], locations: &mut [Location], seekers: Vec<bool>) {
        let seekers = works.iter().zip(locations).zip(seekers).filter_map(|(row, is_seeker)| is_seeker.then_some(row));
        for (work, location) in seekers.filter(|(work, _)| work.has_collision) {
            let candidate = work.mapped().and_then(|mapped| mapped.candidate.as_ref());
            let (Some(mapping), Some((field, value))) = (self.reconciler.destination(work), candidate) else {
                continue;
            };
            let is_contested = match location {
                Location::Found(record) => work.neighbours.iter().chain(&work.link).all(|link| link.id != record.id),
                Location::Nowhere => {
                    work.link.is_none() && mapping.rules.iter().any(|rule| rule.field == usize::from(*field))
                }
                _ => false,
            };
            if is_contested && work.link.as_ref().is_some_and(Link::is_linked) {
                *location = Location::Deleted;
            } else if is_contested {
                let name = &mapping.entity.fields[usize::from(*field)].name;
                let detail = format!("Another row has the {name} {} too. Make the rows differ.", value.excerpt());
                *location = Location::Unclear(ValueError { cause: taken_cause(mapping.entity.name()), detail });
            }
        }
    }

    /// Per record, the key that is linked to it and whose match values it has. The `owners` keyspace may name another
    /// key, which adopted the record by a candidate while those values were edited.
    async fn match_owners(&self, found: &[(usize, &str, &Record)]) -> Result<Vec<Option<KeyHash>>> {
        let context = self.context;
        if context.mapping().candidates.is_empty() {
            return Ok(vec![None; found.len()]);
        }
        let hash = |(_, entity, record): &(usize, &str, &Record)| {
            let fields = self.reconciler.owner_for(entity).map(Mapping::match_fields).unwrap_or_default();
            context.mapper.identity.hash(&RowKey::of(fields.iter().map(|field| &record.values[*field])))
        };
        let hashes: Vec<_> = found.iter().map(hash).collect();
        let links = context.own_links(&hashes).await?;
        let owner = |((hash, link), (_, entity, record)): ((KeyHash, Option<Link>), &(usize, &str, &Record))| {
            link.filter(|link| link.is_linked() && link.entity == *entity && link.id == record.id).map(|_| hash)
        };
        Ok(hashes.into_iter().zip(links).zip(found).map(owner).collect())
    }

    /// Refuses the found records that belong to another key, since a record belongs to only one key of a mapping.
    async fn refuse_taken(
        &mut self,
        works: &[&mut RecordWork],
        locations: &mut [Location],
        is_retry: bool,
    ) -> Result<()> {
        let context = self.context;
        let found = locations.iter().zip(works).enumerate().filter_map(|(position, (location, work))| match location {
            Location::Found(record) => Some((position, &*self.reconciler.destination(work)?.entity.key, record)),
            _ => None,
        });
        let found: Vec<_> = found.collect();
        let ids: Vec<_> = found.iter().map(|(_, entity, record)| (*entity, &record.id)).collect();
        let mut owners = ledger::links_of_records(&*context.ledger, &context.keyspaces, &ids).await?;
        rekey::drop_passed_on(context, &mut owners).await?;
        let match_owners = self.match_owners(&found).await?;
        let mut refused = Vec::new();
        for (((position, entity, record), owner), match_owner) in found.into_iter().zip(owners).zip(match_owners) {
            let hash = works[position].notes.hash;
            let owner =
                owner.filter(|(owner, link)| link.is_linked() && self.reconciler.is_record_of((*owner, link), record));
            let first = *self
                .taken
                .entry((entity.into(), record.id.clone()))
                .or_insert(match_owner.or(owner.map(|(owner, _)| owner)).unwrap_or(hash));
            if first != hash {
                let detail = format!(
                    "Record {} matches this row too. If the other key is gone, a full run clears this up. \
                     Otherwise correct the rows or the record.",
                    record.id
                );
                refused.push((position, ValueError { cause: taken_cause(context.plan.entity_name(entity)), detail }));
            }
        }
        // The write that restores a deleted record stays stale for as long as another record has its match values.
        let is_blocked = is_retry && context.restore_deleted;
        for (position, value_error) in refused {
            if works[position].link.as_ref().is_some_and(Link::is_linked) && !is_blocked {
                locations[position] = Location::Deleted;
            } else {
                locations[position] = Location::Unclear(value_error);
            }
        }
        Ok(())
    }
}

fn taken_cause(entity: &str) -> String {
    format!("the matching record of {entity} belongs to another key")
}
