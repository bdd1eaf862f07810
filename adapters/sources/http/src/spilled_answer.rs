//! The rest of a large answer. It is spilled so that a read can stop and resume without asking again for an answer that
//! may have changed.

use inlet_formats::Overflow;
use inlet_ports::{End, SourcePage, Spill, SpillStore};
use inlet_value::Result;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpilledAnswer {
    #[serde(rename = "shelf")]
    spill: Spill,
    next_part: u64,
    /// Set if the answer was the last. The list is judged after the answer's last part.
    end: Option<End>,
}

impl SpilledAnswer {
    /// Takes over the end of `first`, the answer's first page. A preview has no `store`, and ends with that page.
    pub async fn of(overflow: Overflow, first: &mut SourcePage, store: Option<&SpillStore>) -> Result<Option<Self>> {
        let Some(store) = store else {
            first.end = Some(End::Limited("a preview reads only the start of a large answer".to_owned()));
            return Ok(None);
        };
        let spill = store.put_all(overflow.into_pages()?).await?;
        Ok(Some(Self { spill, next_part: 0, end: first.end.take() }))
    }

    /// Puts what is left into `rest`. See [`inlet_formats::Decoding::only`] for `only`.
    pub async fn next_page(
        mut self,
        store: &SpillStore,
        only: Option<&[String]>,
        rest: &mut Option<Self>,
    ) -> Result<SourcePage> {
        let rows = inlet_formats::rows_of_list_reading(&store.get(&self.spill.name(self.next_part)).await?, only)?;
        self.next_part += 1;
        if self.next_part == self.spill.parts() {
            return Ok(SourcePage { rows, end: self.end, ..SourcePage::default() });
        }
        *rest = Some(self);
        Ok(SourcePage { rows, ..SourcePage::default() })
    }
}
