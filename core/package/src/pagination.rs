//! How an action's pages follow each other.

use inlet_expr::Expr;
use inlet_plan::{NextCursor, PageRequest, Pagination, Total};

use super::config_field::ConfigField;
use super::grammar::{Choice, keys};
use super::report::Report;
use super::request::HeaderName;
use super::scalars::{AnswerPath, Whole};
use crate::defaults;

keys! {
    pub struct WrittenPagination is "`pagination`" {
        /// How the next page is found: `none`, `page`, `offset`, `cursor`, `nextUrl` or `linkHeader`.
        Required "type" => kind: PaginationType,
        /// The parameter that carries the page's number, offset or cursor. Default: the type's name.
        Optional "param" for ["page", "offset", "cursor"] => param: String,
        /// The number of the first page, or the offset of the first row. Default: 1 for pages, 0 for offsets.
        Optional "start" for ["page", "offset"] => start: Whole<0>,
        /// The parameter that carries `size`.
        Optional "sizeParam" for ["page", "offset", "cursor"] => size_param: String,
        /// How many rows to ask for at once.
        Optional "size" for ["page", "offset", "cursor"] => size: Whole<1>,
        /// Where the paging values are sent. Default: `query`.
        Optional "in" for ["page", "offset", "cursor"] => place: ParamPlace,
        /// The dotted path to the number of all rows.
        Optional "totalPath" for ["page", "offset"] => total_path: AnswerPath,
        /// The header that holds the number of all rows.
        Optional "totalHeader" for ["page", "offset"] => total_header: HeaderName,
        /// The dotted path to the next cursor.
        Optional "cursorPath" for ["cursor"] => cursor_path: AnswerPath,
        /// The header that holds the next cursor.
        Optional "cursorHeader" for ["cursor"] => cursor_header: HeaderName,
        /// The property of a page's last row that is the next cursor. Default: the stream's `primaryKey`.
        Optional "cursorField" for ["cursor"] => cursor_field: Expr,
        /// The dotted path to the flag that says whether more pages follow.
        Optional "hasMorePath" for ["cursor"] => has_more_path: AnswerPath,
        /// The dotted path to a flag that is true on the last page.
        Optional "isLastPath" for ["page", "offset", "cursor", "nextUrl", "linkHeader"] => is_last_path: AnswerPath,
        /// The dotted path to the next page's URL.
        Required "urlPath" for ["nextUrl"] => url_path: AnswerPath,
    }
}

#[derive(Clone, Copy)]
pub enum PaginationType {
    None,
    Page,
    Offset,
    Cursor,
    NextUrl,
    LinkHeader,
}

impl Choice for PaginationType {
    const WHAT: &str = "pagination type";
    const WORDS: &[(&str, Self)] = &[
        ("none", Self::None),
        ("page", Self::Page),
        ("offset", Self::Offset),
        ("cursor", Self::Cursor),
        ("nextUrl", Self::NextUrl),
        ("linkHeader", Self::LinkHeader),
    ];
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParamPlace {
    Query,
    Body,
}

impl Choice for ParamPlace {
    const WHAT: &str = "place for paging values";
    const WORDS: &[(&str, Self)] = &[("query", Self::Query), ("body", Self::Body)];
}

impl WrittenPagination {
    pub fn check(&self, report: &mut Report) {
        self.total_path.excludes(&self.total_header, report);
        self.has_more_path.excludes(&self.is_last_path, report);
        self.cursor_path.excludes(&self.cursor_header, report);
        self.cursor_path.excludes(&self.cursor_field, report);
        self.cursor_header.excludes(&self.cursor_field, report);
        if !self.origin.is_doubtful {
            self.size.needs(&self.size_param, "Name the parameter that carries it, as in `sizeParam: limit`.", report);
            self.size_param.needs(&self.size, "Say how many rows to ask for, as in `size: 100`.", report);
        }
        if let Some(param) = self.param().filter(|param| self.size_param.get().is_some_and(|size| size == param)) {
            let message = format!("`{param}` would carry both the position and the size");
            report.add(self.size_param.at, message, "Give `param` and `sizeParam` different names.");
        }
        for path in self.paths() {
            if path.get().is_some_and(|path| path.0.is_empty()) {
                report.add(path.at, format!("`{}` names no property", path.name), "Give a path such as `meta.next`.");
            }
        }
    }

    /// The keys whose values are paths into an answer.
    pub fn paths(&self) -> [&ConfigField<AnswerPath>; 5] {
        [&self.total_path, &self.cursor_path, &self.has_more_path, &self.is_last_path, &self.url_path]
    }

    /// Whether the next page can only be found through a path into the answer.
    pub fn needs_path(&self) -> bool {
        self.cursor_path.is_given() || self.url_path.is_given()
    }

    pub fn is_in_body(&self) -> bool {
        self.place.get() == Some(&ParamPlace::Body)
    }

    /// Whether the next cursor is the last row's primary key.
    pub fn follows_primary_key(&self) -> bool {
        let has_source = self.cursor_path.is_given() || self.cursor_header.is_given() || self.cursor_field.is_given();
        matches!(self.kind.get(), Some(PaginationType::Cursor)) && !has_source
    }

    pub fn sends(&self, name: &str) -> bool {
        self.names().any(|sent| sent == name)
    }

    /// The names of the parameters that it sends.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.param().into_iter().chain(self.size_param.get().map(String::as_str))
    }

    fn param(&self) -> Option<&str> {
        match self.kind.get()? {
            _ if self.param.is_given() => self.param.get().map(String::as_str),
            PaginationType::Page => Some("page"),
            PaginationType::Offset => Some("offset"),
            PaginationType::Cursor => Some("cursor"),
            PaginationType::None | PaginationType::NextUrl | PaginationType::LinkHeader => None,
        }
    }

    pub fn plan(&self, primary_key: &[Expr]) -> Option<Pagination> {
        Some(match self.kind.get()? {
            PaginationType::None => Pagination::None,
            PaginationType::Page => Pagination::Page {
                request: self.request()?,
                start: self.start.get().map_or(defaults::FIRST_PAGE, |start| start.0.cast_signed()),
                total: self.total(),
            },
            PaginationType::Offset => Pagination::Offset {
                request: self.request()?,
                start: self.start.get().map_or(0, |start| start.0.cast_signed()),
                total: self.total(),
            },
            PaginationType::Cursor => Pagination::Cursor {
                request: self.request()?,
                next: self.next_cursor(primary_key)?,
                has_more: self.has_more_path.path(),
            },
            PaginationType::NextUrl => Pagination::NextUrl { url: self.url_path.cloned()?.0 },
            PaginationType::LinkHeader => Pagination::LinkHeader,
        })
    }

    fn request(&self) -> Option<PageRequest> {
        Some(PageRequest {
            param: self.param()?.into(),
            has_start: self.start.is_given(),
            size_param: self.size_param.cloned(),
            size: self.size.get().map(|size| size.0),
            in_body: self.is_in_body(),
        })
    }

    fn total(&self) -> Option<Total> {
        let path = self.total_path.path().map(Total::Path);
        path.or_else(|| self.total_header.cloned().map(|header| Total::Header(header.0)))
    }

    fn next_cursor(&self, primary_key: &[Expr]) -> Option<NextCursor> {
        match (self.cursor_path.cloned(), self.cursor_header.cloned()) {
            (Some(path), _) => Some(NextCursor::Path(path.0)),
            (_, Some(header)) => Some(NextCursor::Header(header.0)),
            _ => self.cursor_field.get().or(primary_key.first()).cloned().map(NextCursor::LastRow),
        }
    }
}

/// Drops the paths that paging doesn't need.
pub fn without_optional_paths(mut pagination: Pagination) -> Pagination {
    match &mut pagination {
        Pagination::Page { total, .. } | Pagination::Offset { total, .. } => {
            total.take_if(|total| matches!(total, Total::Path(_)));
        }
        Pagination::Cursor { has_more, .. } => *has_more = None,
        Pagination::None | Pagination::NextUrl { .. } | Pagination::LinkHeader => {}
    }
    pagination
}
